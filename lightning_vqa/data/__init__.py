"""From a source to batches: the corpus, its splits, the steps fitted on some of its rows, and the DataModule."""

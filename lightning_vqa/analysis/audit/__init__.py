"""Can a benchmark be passed without the image, the question, or either? `run.py` is the way through."""

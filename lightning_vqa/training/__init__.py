"""The LightningModule, and the runs that train and score it."""

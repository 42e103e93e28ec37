"""Finding the images that are copies of one photo."""

import numpy as np


def cluster_copies(signatures: np.ndarray) -> np.ndarray:
    """A number for each image, which it shares with its copies. An all-zero signature is a copy of nothing."""
    numbers = np.unique(signatures, axis=0, return_inverse=True)[1]
    return np.where(signatures.any(1), numbers, len(signatures) + np.arange(len(signatures)))

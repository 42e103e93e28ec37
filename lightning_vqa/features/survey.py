"""What is remembered of each image file, so that a warm start reads none."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from lightning_vqa.encoders.scans import extremes_of, is_scan
from lightning_vqa.features.copies import SIGNATURE_WIDTH, signature
from lightning_vqa.features.store import Store
from lightning_vqa.files import DIGEST_SIZE

RECORD = np.dtype(
    [
        ("digest", "u1", DIGEST_SIZE),
        ("signature", "u1", SIGNATURE_WIDTH),
        ("is_scan", "?"),
        ("extremes", "<f4", 2),  # A scan's least and greatest values.
    ]
)


def describe(digest: bytes, picture: Image.Image | None) -> np.ndarray:
    """The record of a file, which holds only the digest if the file could not be decoded."""
    record = np.zeros((), RECORD)
    record["digest"] = np.frombuffer(digest, np.uint8)
    if picture:
        record["signature"] = signature(picture)
        if is_scan(picture):
            record["is_scan"], record["extremes"] = True, extremes_of(picture)
    return record


def digests_of(records: np.ndarray) -> list[bytes | None]:
    """Each record's digest, or None for a blank record."""
    digests = np.ascontiguousarray(records["digest"]).view(f"V{DIGEST_SIZE}").ravel().tolist()
    return [digest if any(digest) else None for digest in digests]


class Surveys:
    """The cached records, found by a digest of each image's locator."""

    def __init__(self) -> None:
        self._store = Store("surveys")

    def get(self, keys: Sequence[bytes | None]) -> np.ndarray:
        """Each key's record, which is blank if there is none."""
        self._store.refresh()
        positions = self._store.find(keys)
        records = np.zeros(len(keys), RECORD)
        if (found := positions >= 0).any():
            records[found] = self._store.rows()[positions[found]].view(RECORD).ravel()
        return records

    def add(self, keys: Sequence[bytes], records: np.ndarray) -> None:
        """Remember the records."""
        self._store.add(keys, records.view(np.uint8).reshape(len(keys), RECORD.itemsize))

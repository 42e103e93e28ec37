"""The cache's storage: rows of one shape, found by digest."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from lightning_vqa.files import DIGEST_SIZE, cache_folder


class Store:
    """Two append-only files, of keys and of rows, that many processes share.

    A row counts only once both it and its key are whole, so whatever a kill, a full disk or a cut-off copy leaves
    at the end of either file is ignored, then overwritten.
    """

    def __init__(self, name: str) -> None:
        self.folder = cache_folder("features", name)
        self._keys_file = self.folder / "keys"
        self._lock = FileLock(self.folder / "lock")
        self._positions: dict[bytes, int] = {}
        self.refresh()

    def __contains__(self, key: bytes | None) -> bool:
        return key in self._positions

    def find(self, keys: Sequence[bytes | None]) -> np.ndarray:
        """The position of each key's row, or -1."""
        return np.array([self._positions.get(key or b"", -1) for key in keys], dtype=np.int64)

    def rows(self) -> np.ndarray:
        """Every row, memory-mapped."""
        if not self._positions:
            return np.empty(0)
        path, row_type = self._rows_file()
        return np.asarray(np.memmap(path, row_type, mode="r", shape=len(self._positions)))

    def refresh(self) -> None:
        """See what other processes have added."""
        with self._lock:
            if not (self._keys_file.exists() and any(self.folder.glob("rows-*"))):
                return
            path, row_type = self._rows_file()
            count = min(self._keys_file.stat().st_size // DIGEST_SIZE, path.stat().st_size // row_type.itemsize)
            known = len(self._positions)
            keys = np.fromfile(self._keys_file, f"V{DIGEST_SIZE}", max(count - known, 0), offset=known * DIGEST_SIZE)
            self._positions.update(zip(keys.tolist(), range(known, count), strict=True))

    def add(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        with self._lock:
            self.refresh()
            new = {key: index for index, key in enumerate(keys) if key not in self}
            if not new:
                return
            path = self.folder / f"rows-{rows.dtype}-{'x'.join(map(str, rows.shape[1:]))}"
            count = len(self._positions)
            _write_at(self._keys_file, count * DIGEST_SIZE, b"")  # Keys whose rows were lost must not name new ones.
            _write_at(path, count * rows[0].nbytes, rows[list(new.values())].tobytes())
            _write_at(self._keys_file, count * DIGEST_SIZE, b"".join(new))
            self.refresh()

    def _rows_file(self) -> tuple[Path, np.dtype]:
        path = next(self.folder.glob("rows-*"))
        _, dtype, shape = path.name.split("-")
        return path, np.dtype((dtype, tuple(map(int, shape.split("x")))))


def _write_at(path: Path, offset: int, content: bytes) -> None:
    with path.open("ab") as file:
        file.truncate(offset)
        file.write(content)
        file.flush()
        if content:
            os.fsync(file.fileno())

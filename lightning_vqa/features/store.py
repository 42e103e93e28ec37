"""The cache's storage: rows of one shape, found by digest."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm.auto import tqdm
from xxhash import xxh3_64_intdigest as checksum

from lightning_vqa.chunking import even_parts
from lightning_vqa.files import DIGEST_SIZE, cache_folder

_SUM = np.dtype("<u8")
_SUSPICIOUS_ZEROS = 256  # Bytes in a row. ReLU features are sparse, but seldom this sparse.
_BYTES_A_STEP = 1 << 26


class Store:
    """Three files, of rows, their checksums and their keys, that many processes share.

    A row counts only once both it and its key are whole, so whatever a kill, a full disk or a cut-off copy leaves
    at the end is ignored, then overwritten. A row is checked when it is first sought. A damaged one is not found,
    and adding its key again mends it in place.
    """

    def __init__(self, name: str) -> None:
        self.folder = cache_folder("features", name)
        self._keys_file, self._sums_file = self.folder / "keys", self.folder / "sums"
        self._lock = FileLock(self.folder / "lock")
        self._positions: dict[bytes | None, int] = {}
        self._sound = np.zeros(0, bool)  # For each row, whether it has passed its check.
        self.refresh()

    def __contains__(self, key: bytes | None) -> bool:
        return bool(self.find([key])[0] >= 0)

    def find(self, keys: Sequence[bytes | None]) -> np.ndarray:
        """The position of each key's row, or -1 if it is absent or damaged."""
        positions = np.array([self._positions.get(key, -1) for key in keys], dtype=np.int64)
        listed = positions >= 0
        self._check(positions[listed])
        positions[listed] = np.where(self._sound[positions[listed]], positions[listed], -1)
        return positions

    def rows(self) -> np.ndarray:
        """Every row, memory-mapped. Only those that `find` has given are known to be sound."""
        if not len(self._sound):
            return np.empty(0)
        path, row_type = self._rows_file()
        return np.asarray(np.memmap(path, row_type, mode="r", shape=len(self._sound)))

    def refresh(self) -> None:
        """See what other processes have added."""
        with self._lock:
            known, count = len(self._sound), self._count()
            if count < known:  # The cache was cut off or deleted under this process.
                self._positions, self._sound, known = {}, self._sound[:0], 0
            if count > known:
                keys = np.fromfile(self._keys_file, f"V{DIGEST_SIZE}", count - known, offset=known * DIGEST_SIZE)
                self._positions.update(zip(keys.tolist(), range(known, count), strict=True))
                self._sound = np.pad(self._sound, (0, count - known))
                self._adopt_unsummed_rows()

    def add(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        """Store the rows whose keys are absent or damaged."""
        with self._lock:
            self.refresh()
            path = self.folder / f"rows-{rows.dtype}-{'x'.join(map(str, rows.shape[1:]))}"
            lacking = {keys[index]: index for index in np.flatnonzero(self.find(keys) < 0).tolist()}
            for key in lacking.keys() & self._positions.keys():
                self._write_rows(path, self._positions[key], rows[[lacking.pop(key)]])
            if lacking:
                end = len(self._sound)
                with self._keys_file.open("ab") as file:
                    file.truncate(end * DIGEST_SIZE)  # Keys whose rows were lost must not name new ones.
                self._write_rows(path, end, rows[list(lacking.values())])
                _write_at(self._keys_file, end * DIGEST_SIZE, b"".join(lacking))
                self.refresh()

    def _count(self) -> int:
        if not (self._keys_file.exists() and any(self.folder.glob("rows-*"))):
            return 0
        path, row_type = self._rows_file()
        return min(self._keys_file.stat().st_size // DIGEST_SIZE, path.stat().st_size // row_type.itemsize)

    def _rows_file(self) -> tuple[Path, np.dtype]:
        path = next(self.folder.glob("rows-*"))
        _, dtype, shape = path.name.split("-")
        return path, np.dtype((dtype, tuple(map(int, shape.split("x")))))

    def _write_rows(self, path: Path, position: int, rows: np.ndarray) -> None:
        _write_at(path, position * rows[0].nbytes, rows.tobytes(), durably=True)
        sums = np.array([checksum(row.tobytes()) for row in rows], _SUM)
        _write_at(self._sums_file, position * _SUM.itemsize, sums.tobytes())

    def _check(self, positions: np.ndarray) -> None:
        unchecked = np.unique(positions[~self._sound[positions]])  # In the file's order, which disks prefer.
        if not len(unchecked):
            return
        rows, sums = self.rows(), np.memmap(self._sums_file, _SUM, mode="r", shape=len(self._sound))
        steps = even_parts(unchecked, max(1, _BYTES_A_STEP // rows[0].nbytes))
        for step in tqdm(steps, "Checking the cache", delay=2, leave=False):
            self._sound[step] = np.array([checksum(rows[position]) for position in step.tolist()], _SUM) == sums[step]

    def _adopt_unsummed_rows(self) -> None:
        """Version 0.1 writes no checksums. Its rows are trusted, but for those in or beside a run of zeros."""
        summed = self._sums_file.stat().st_size // _SUM.itemsize if self._sums_file.exists() else 0
        if summed >= len(self._sound):
            return
        rows = self.rows()[summed:]
        zeros = bytes(min(_SUSPICIOUS_ZEROS, rows[0].nbytes))
        sums, zeroed = np.empty(len(rows), _SUM), np.empty(len(rows), bool)
        for position, row in enumerate(tqdm(rows, "Checking the cache", delay=2, leave=False)):
            sums[position], zeroed[position] = checksum(row), zeros in row.tobytes()
        suspect = np.convolve(zeroed, [1, 1, 1])[1:-1] > 0
        _write_at(self._sums_file, summed * _SUM.itemsize, np.where(suspect, ~sums, sums).tobytes())


def _write_at(path: Path, offset: int, content: bytes, durably: bool = False) -> None:
    path.touch()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)
        if durably:
            file.flush()
            os.fsync(file.fileno())

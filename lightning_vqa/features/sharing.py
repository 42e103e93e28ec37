"""Long jobs on the cache. Any number of processes can share one, with no collectives."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from filelock import FileLock, Timeout
from tqdm.auto import tqdm

from lightning_vqa.files import cache_folder, fingerprint
from lightning_vqa.messages import log

T = TypeVar("T")
_LONG_JOB = 1000


def share_work(job: str, parts: Iterable[tuple[str, T]], do: Callable[[T], None]) -> None:
    """Do each named part under its own lock. Parts that others hold come last; a lock dies with its holder."""
    folder = cache_folder("claims")
    held_by_others = []
    for name, part in parts:
        lock = FileLock(folder / fingerprint(job, name)[:3])  # Few enough files, and collisions only cost a wait.
        try:
            with lock.acquire(blocking=False):
                do(part)
        except Timeout:
            held_by_others.append((lock, part))
    for lock, part in held_by_others:
        with lock:
            do(part)


class Progress(tqdm):
    """A bar that, once encoding starts, says how much of the disk a long job will take."""

    def __init__(self, things: str, total: int) -> None:
        # Without `miniters`, a burst of cached items would teach the bar to wait for as many slow ones.
        super().__init__(desc=f"Reading {things}", total=total, unit=f" {things}", delay=1, miniters=1)
        self._things = things
        self._encoding = False

    def encoded(self, encoder: str, outputs: Sequence[np.ndarray]) -> None:
        """Count a batch, given each of the encoder's outputs for it."""
        if not self._encoding:
            self._encoding = True
            self.set_description(f"Encoding {self._things}", refresh=False)
            if (left := (self.total or 0) - self.n) >= _LONG_JOB:
                needed = left * sum(rows[0].nbytes for rows in outputs) / 1e9
                free = shutil.disk_usage(cache_folder()).free / 1e9
                log.info(
                    f"Encoding {left:,} {self._things} with {encoder} takes up to {needed:.2f} GB "
                    f"in {cache_folder()} ({free:.0f} GB free)."
                )
        self.update(len(outputs[0]))

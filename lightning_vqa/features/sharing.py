"""Long jobs on the cache. Any number of processes can share one, with no collectives."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from time import monotonic
from typing import TypeVar

import numpy as np
from filelock import FileLock, Timeout
from tqdm.auto import tqdm

from lightning_vqa.files import cache_folder, fingerprint
from lightning_vqa.messages import log

T = TypeVar("T")
_TIMED_SECONDS, _LONG_JOB_SECONDS = 2, 10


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
    """A bar that times the first few seconds of encoding, and then says what a long job will take."""

    def __init__(self, things: str, total: int) -> None:
        # Without `miniters`, a burst of cached items would teach the bar to wait for as many slow ones.
        super().__init__(desc=f"Reading {things}", total=total, unit=f" {things}", delay=1, miniters=1)
        self._things, self._count = things, total
        self._first_batch_ended: float | None = None  # That batch is not timed, because it loads the network.
        self._timed_items = 0
        self._has_estimated = False

    def encoded(self, encoder: str, outputs: Sequence[np.ndarray]) -> None:
        """Count a batch, given each of the encoder's outputs for it."""
        self.set_description(f"Encoding {self._things}", refresh=False)
        self.update(len(outputs[0]))
        if self._first_batch_ended is None:
            self._first_batch_ended = monotonic()
            return
        self._timed_items += len(outputs[0])
        if not self._has_estimated and (seconds := monotonic() - self._first_batch_ended) >= _TIMED_SECONDS:
            self._has_estimated = True
            self._estimate(encoder, seconds / self._timed_items, sum(rows[0].nbytes for rows in outputs))

    def _estimate(self, encoder: str, seconds_each: float, bytes_each: int) -> None:
        left = self._count - self.n
        if left * seconds_each >= _LONG_JOB_SECONDS:
            wait, free = spoken(left * seconds_each), shutil.disk_usage(cache_folder()).free
            log.info(
                f"Encoding {self._count:,} {self._things} with {encoder} will take about {wait}, once only. "
                f"It needs {self.format_sizeof(left * bytes_each, 'B')} in {cache_folder()}, "
                f"where {self.format_sizeof(free, 'B')} is free."
            )


def spoken(seconds: float) -> str:
    """A length of time, no more exactly than an estimate deserves."""
    if seconds < 95:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"

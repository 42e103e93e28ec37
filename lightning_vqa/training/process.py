"""Leaving the caller's process as it was found."""

import logging
import os
import random
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

_NEEDLESS_WARNINGS = "LeafSpec", "smaller than the logging interval", "returned None", "GPU available but not used"
_SET_BY_LIGHTNING = "PL_GLOBAL_SEED", "PL_SEED_WORKERS", "CUBLAS_WORKSPACE_CONFIG"


@contextmanager
def contained() -> Iterator[None]:
    """A scope for seeding and Trainers. Lightning is quiet within it, and all that it sets is put back afterwards."""
    with ExitStack() as afterwards:
        afterwards.enter_context(warnings.catch_warnings())
        afterwards.enter_context(torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized())))
        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())
        afterwards.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        afterwards.callback(_set_deterministic, torch.get_deterministic_debug_mode())
        for name in _SET_BY_LIGHTNING:
            afterwards.callback(_set_variable, name, os.environ.get(name))
        for name in ("lightning.pytorch.utilities.rank_zero", "lightning.pytorch.accelerators.cuda"):
            chatter = logging.getLogger(name)
            afterwards.callback(chatter.setLevel, chatter.level)
            chatter.setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", f".*({'|'.join(_NEEDLESS_WARNINGS)})")
        yield


def _set_deterministic(mode: int) -> None:
    if torch.get_deterministic_debug_mode() != mode:
        torch.set_deterministic_debug_mode(mode)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value

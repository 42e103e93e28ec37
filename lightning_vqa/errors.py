"""Mistakes that a user can mend, reported without a traceback."""

import importlib
import shlex
import sys
from types import ModuleType


class UserError(ValueError):
    """Says what is wrong, where, and what to do next."""


class NoImages(UserError):
    """The data has no images, which only some callers need."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that belongs to an optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        command = shlex.join([sys.executable, "-m", "pip", "install", f"lightning-vqa[{extra}]"])
        raise UserError(f"This needs {module}. Run: {command}") from error

"""Mistakes that a user can mend, reported without a traceback."""

import importlib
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
        raise UserError(f"This needs {module}. In a clone of the project, run: pip install '.[{extra}]'") from error

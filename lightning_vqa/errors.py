"""Mistakes that a user can mend, reported without a traceback."""

import importlib
from types import ModuleType

_OPTIONAL_PACKAGES = {"cv2.ximgproc": "opencv-contrib-python-headless", "gradio": "gradio", "sklearn": "scikit-learn"}


class UserError(ValueError):
    """Says what is wrong, where, and what to do next."""


class NoImages(UserError):
    """The data has no images, which only some callers need."""


def require(module: str) -> ModuleType:
    """Import a module that belongs to an optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"This needs an optional package. Run: pip install {_OPTIONAL_PACKAGES[module]}") from error

"""Mistakes that a user can mend, reported without a traceback."""

import importlib
from types import ModuleType

_OPTIONAL_PACKAGES = {
    "cv2.ximgproc": "opencv-contrib-python-headless",
    "gradio": "gradio",
    "litserve": "litserve",
    "peft": "peft",
    "sklearn": "scikit-learn",
}


class UserError(ValueError):
    """Says what is wrong, where, and what to do next.

    An option is written in backticks under its Python name, as `data.root` or `data.skip_bad_images=true`, and a
    recipe as `recipe=conf/lstm.yaml`. The command shows these as its own flags.
    """


class BadOption(UserError):
    """An option that does not exist, or a value that it does not take."""


class NoImages(UserError):
    """The data has no images, which only some callers need."""


def require(module: str) -> ModuleType:
    """Import a module that belongs to an optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"This needs an optional package. Run: pip install {_OPTIONAL_PACKAGES[module]}") from error

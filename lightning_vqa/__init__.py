"""Visual question answering on frozen, cached image features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_vqa.analysis.comparison import compare
    from lightning_vqa.analysis.report import write_report
    from lightning_vqa.api import audit, evaluate, train
    from lightning_vqa.data.module import VQAData
    from lightning_vqa.errors import UserError
    from lightning_vqa.inference.model import VQAModel, from_pretrained
    from lightning_vqa.training.module import VQAModule

__all__ = [
    "UserError",
    "VQAData",
    "VQAModel",
    "VQAModule",
    "audit",
    "compare",
    "evaluate",
    "from_pretrained",
    "train",
    "write_report",
]

_HOMES = {
    "UserError": "errors",
    "VQAData": "data.module",
    "VQAModel": "inference.model",
    "VQAModule": "training.module",
    "audit": "api",
    "compare": "analysis.comparison",
    "evaluate": "api",
    "from_pretrained": "inference.model",
    "train": "api",
    "write_report": "analysis.report",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `--help` does not wait for torch, nor answering for Lightning.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

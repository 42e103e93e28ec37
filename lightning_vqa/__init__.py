"""Visual question answering on frozen, cached image features."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_vqa.inference.model import VQAModel, from_pretrained

__all__ = ["VQAModel", "from_pretrained"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `--help` does not wait for torch.
    if name in __all__:
        from lightning_vqa.inference import model

        return getattr(model, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

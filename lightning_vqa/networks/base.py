"""What every network provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import fields
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.hardware import fast_fp32
from lightning_vqa.networks.batch import Batch, Needs, Ranking, Shapes, Texts
from lightning_vqa.networks.losses import soft_target_loss


class Network(nn.Module, ABC):
    """A dataclass of settings that becomes a module once `build` is told the data's shapes."""

    inputs: Any
    learns: ClassVar[bool] = True  # By gradient descent; otherwise `prime` is all the training there is.

    def __post_init__(self) -> None:
        super().__init__()

    @property
    @abstractmethod
    def needs(self) -> Needs: ...

    @abstractmethod
    def build(self, shapes: Shapes) -> None: ...

    @abstractmethod
    def forward(self, batch: Batch) -> Ranking: ...

    @torch.inference_mode()
    def infer(self, batch: Batch, device: torch.device) -> Ranking:
        """The ranking in fp32, as both the final evaluation and `answer` compute it."""
        kernels = fast_fp32(device) if len(batch.rows) > 1 else nullcontext()  # One question has no large product.
        with torch.autocast(device.type, enabled=False), kernels:
            return self(batch.to(device))

    def loss(self, batch: Batch) -> Tensor:
        return soft_target_loss(self(batch).logits, batch.targets)

    def prime(self, training: Iterable[Batch], answers: Texts | None) -> None:
        """Take in, before training, what is not learned by gradient. `answers` is the head's vocabulary."""

    @property
    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def without_image(self) -> Self:
        """The same network, unbuilt and blind."""
        return type(self)(**self.settings | {"inputs": self.inputs.removesuffix("+I")})


def spread(distinct: Tensor, index: Tensor) -> Tensor:
    """`distinct[index]`, with a faster backward pass that is deterministic on a CPU."""
    return F.embedding(index, distinct.flatten(1)).unflatten(-1, distinct.shape[1:])

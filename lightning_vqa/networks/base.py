"""The two halves of every network: its settings, and the module that they build."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, is_dataclass, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.hardware import fast_fp32
from lightning_vqa.networks.batch import Batch, Ranking, Targets, TextBatch, given
from lightning_vqa.networks.losses import mask_padding, soft_target_loss
from lightning_vqa.networks.needs import MultipleChoice, Reads, Shapes, Task


class NetworkModule(nn.Module, ABC):
    """An ordinary module from a `Batch` to a `Ranking`. Only `forward` has to be written."""

    @abstractmethod
    def forward(self, batch: Batch) -> Ranking:
        """Score each question's choices or, for an open-ended task, the entries of the head."""

    def rank(self, batch: Batch) -> Ranking:
        """`forward`, with the choices that are only padding ruled out."""
        ranking = self(batch)
        return replace(ranking, logits=mask_padding(ranking.logits, batch.choices)) if batch.choices else ranking

    def loss(self, batch: Batch) -> Tensor:
        """The training loss. By default it is the cross-entropy of the right choice, or of people's answers."""
        logits = self.rank(batch).logits
        if batch.choices:
            return F.cross_entropy(logits, given(batch.choices.label))
        return soft_target_loss(logits, given(batch.targets))

    @torch.inference_mode()
    def infer(self, batch: Batch, device: torch.device) -> Ranking:
        """The ranking in fp32, as both the final evaluation and `answer` compute it."""
        with torch.autocast(device.type, enabled=False), fast_fp32(device):
            return self.rank(batch.to(device))

    def choice_log_likelihoods(self, batch: Batch, answers: Targets) -> Tensor:
        """For a network that writes its answers, the log-probability of writing each of these, [pairs]."""
        raise NotImplementedError

    def write_questions(self, batch: Batch, count: int, generator: torch.Generator) -> list[str]:
        """For a language model, up to `count` random questions about the photo of a batch of one."""
        raise NotImplementedError

    def extra_files(self) -> dict[str, bytes]:
        """Files to save beside the weights for other libraries to read, by name."""
        return {}

    def take_weights(self, earlier: "NetworkModule") -> None:
        """Start from a module of the same settings. New words and answers are rows after the earlier ones."""
        weights = earlier.state_dict()
        for name, tensor in self.state_dict().items():
            shared = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, weights[name].shape, strict=True))
            tensor[shared] = weights[name][shared]

    def prime(self, training: Iterable[Batch], answers: TextBatch | None) -> None:
        """Take in, before training, what is not learned by gradient. `answers` is the head's vocabulary."""


class Network(ABC):
    """A network's settings. A subclass is a dataclass, whose fields are its options in a recipe.

    It says what it reads and which task it does. The data is prepared to suit, and `build` is then told its shapes.
    """

    learns: ClassVar[bool] = True  # By gradient descent; otherwise `prime` is all the training there is.
    pretrained: ClassVar[bool] = False  # It can answer before any training, and is scored so too.
    questions_at_once: ClassVar[int] = 1024  # In evaluation.

    @property
    def reads(self) -> Reads:
        """The inputs. By default they are one vector for the image, and one for each text."""
        return Reads()

    @property
    def task(self) -> Task:
        """What is scored. By default it is each question's choices."""
        return MultipleChoice()

    @abstractmethod
    def build(self, shapes: Shapes) -> NetworkModule:
        """A new, untrained module."""

    @property
    def needs_choices(self) -> bool:
        """Whether the task is multiple-choice."""
        return isinstance(self.task, MultipleChoice)

    @property
    def follows_data(self) -> bool:
        """Whether it does either task, and leaves the choice to `settled`."""
        return False

    @property
    def base_model(self) -> EncoderSpec | None:
        """The pretrained model that it adapts, which is then its image encoder too."""
        return None

    def build_on(self, base_model: EncoderSpec, shapes: Shapes) -> NetworkModule:
        """`build`, from this copy of its `base_model`."""
        raise NotImplementedError

    def settled(self, has_choices: bool) -> Self:
        """The settings that a module is built from, with anything that these leave open decided."""
        return self

    @property
    def holds_examples(self) -> bool:
        """Whether the weights hold something of each training photo, so that they must not be uploaded."""
        return False

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that make these settings again."""
        return asdict(self) if is_dataclass(self) else {}

    def without_image(self) -> Self:
        """The same settings with the image left out of `inputs`, where the network has that option."""
        inputs = self.options.get("inputs")
        return type(self)(**self.options | {"inputs": inputs.removesuffix("+I")}) if isinstance(inputs, str) else self

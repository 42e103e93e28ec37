"""A vision-language model with LoRA adapters, as one more network."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.vision_language import load_config
from lightning_vqa.errors import UserError, require
from lightning_vqa.networks.base import Network, NetworkModule
from lightning_vqa.networks.language.module import VLMModule
from lightning_vqa.networks.needs import Head, MultipleChoice, OpenEnded, Reads, Shapes, Task


@dataclass(frozen=True)
class VLM(Network):
    """A pretrained vision-language model. Its tower is frozen and cached, and its language model gets LoRA adapters.

    Args:
        model: The Hub id of a SmolVLM, LLaVA 1.5, Qwen2-VL or Qwen2.5-VL model.
        inputs: Whether the model sees the image.
        choices: Whether it scores each question's choices, or writes answers. By default it follows the data.
        prompt: The user's turn of the conversation. Words before `{question}` are read once for each photo.
        rank: The adapters' rank.
        layers: How many of the last layers get adapters. By default all do.
        dropout: The rate on the adapters' inputs.
        question_weight: The weight of learning to write open-ended questions too, which gives `suggest` their style.
        beams: How many answers are written for a question; 1 is greedy.
        answer_tokens: The most tokens in a written answer.
        tree_tokens: The most tokens that are read at once, which bounds the memory.
    """

    model: str = "HuggingFaceTB/SmolVLM-500M-Instruct"
    inputs: Literal["Q", "Q+I"] = "Q+I"
    choices: bool | None = None
    prompt: str = "Give a very brief answer.\n{question}"
    rank: int = 16
    layers: int | None = None
    dropout: float = 0.0
    question_weight: float = 0.1
    beams: int = 3
    answer_tokens: int = 16
    tree_tokens: int = 2048

    pretrained: ClassVar[bool] = True
    questions_at_once: ClassVar[int] = 32

    def __post_init__(self) -> None:
        if self.prompt.count("{question}") != 1:
            raise UserError("`model.network.prompt` must hold {question} once, where the question goes.")
        for name in ("rank", "layers", "beams", "answer_tokens", "tree_tokens"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise UserError(f"`model.network.{name}` must be at least 1.")
        if not 0 <= self.dropout < 1 or self.question_weight < 0:
            raise UserError("`model.network.dropout` is from 0 to below 1, and `model.network.question_weight` from 0.")

    @property
    def reads(self) -> Reads:
        return Reads(image="I" in self.inputs, patches="I" in self.inputs, vectors=False, strings=True)

    @property
    def task(self) -> Task:
        return MultipleChoice() if self.choices else OpenEnded(Head("text"))

    @property
    def follows_data(self) -> bool:
        return self.choices is None

    @property
    def base_model(self) -> EncoderSpec:
        return replace(EncoderSpec.parse(self.model), tokens=True)

    def settled(self, has_choices: bool) -> Self:
        require("peft")  # This and the model's family are checked now, and not after every image has been encoded.
        load_config(pinned := EncoderSpec.parse(self.model).pinned())
        return replace(self, model=str(pinned), choices=has_choices if self.choices is None else self.choices)

    def build(self, shapes: Shapes) -> NetworkModule:
        return self.build_on(self.base_model, shapes)

    def build_on(self, base_model: EncoderSpec, shapes: Shapes) -> NetworkModule:
        return VLMModule(self, base_model)

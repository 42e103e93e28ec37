"""The module of `VLM`: from batches to paths of tokens, and from what the model writes to a ranking."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.vision_language import load_processor
from lightning_vqa.networks.base import NetworkModule
from lightning_vqa.networks.batch import END, Batch, Ranking, Targets, characters_of, given, text_of
from lightning_vqa.networks.language.adapted import AdaptedModel
from lightning_vqa.networks.language.chat import Chat, as_sentence
from lightning_vqa.networks.language.memory import Memory
from lightning_vqa.networks.language.reading import Reader
from lightning_vqa.networks.language.scoring import log_likelihoods
from lightning_vqa.networks.language.tree import Photo, Text
from lightning_vqa.networks.language.writing import sample, write

if TYPE_CHECKING:
    from lightning_vqa.networks.language.network import VLM

Asked = tuple[Photo | None, str]
_QUESTION_TOKENS = 48


class VLMModule(NetworkModule):
    """The module of `VLM`. Its only parameters are the adapters."""

    def __init__(self, settings: "VLM", spec: EncoderSpec) -> None:
        super().__init__()
        self.settings = settings
        self.chat = Chat(load_processor(spec), settings.prompt)
        self.model = AdaptedModel(spec, settings.rank, settings.layers, settings.dropout)
        self.adapters = self.model.adapters
        self._memory = Memory(self.model, settings.tree_tokens)

    def forward(self, batch: Batch) -> Ranking:
        asked = self._asked(batch)
        if batch.choices:
            likelihoods = log_likelihoods(self._reader(asked), self._choices(batch, asked))
            offered = batch.choices.offered
            return Ranking(likelihoods.new_full(offered.shape, -torch.inf).masked_scatter(offered, likelihoods))
        paths = [self.chat.asking(*own) for own in asked]
        found = write(self._reader(asked), paths, self.settings.beams, self.settings.answer_tokens, self.chat.end)
        logits = torch.tensor([[beam.log_probability for beam in beams] for beams in found])
        texts = [characters_of(self.chat.decode(beam.tokens)) for beams in found for beam in beams]
        written = pad_sequence([torch.tensor([*text, END]) for text in texts], batch_first=True, padding_value=END)
        return Ranking(logits, written.unflatten(0, logits.shape)).to(self.model.device)

    def loss(self, batch: Batch) -> Tensor:
        if batch.choices:
            return super().loss(batch)
        asked, targets, weight = self._asked(batch), given(batch.targets), self.settings.question_weight
        answers = self._answers(targets, asked)
        questions = [self.chat.question(*own) for own in asked] if weight else []
        # The questions lie along the answers' paths, so one pass scores both.
        likelihoods = log_likelihoods(Reader(self.model, self.settings.tree_tokens), answers + questions)
        of_answers, of_questions = likelihoods.split([len(answers), len(questions)])
        return -(of_answers * targets.weight).sum() - weight * of_questions.sum() / len(asked)

    def choice_log_likelihoods(self, batch: Batch, answers: Targets) -> Tensor:
        asked = self._asked(batch)
        return log_likelihoods(self._reader(asked), self._answers(answers, asked))

    def write_questions(self, batch: Batch, count: int, generator: torch.Generator) -> list[str]:
        (photo, _), *_ = self._asked(batch)
        opening = self.chat.opening(photo)
        reader = self._memory.reader([[opening]])
        written = sample(reader, opening, count, _QUESTION_TOKENS, self.chat.ends_question, generator)
        return [self.chat.decode(tokens) for tokens in written]

    def extra_files(self) -> dict[str, bytes]:
        return self.model.peft_files()

    def train(self, mode: bool = True) -> Self:
        """As for any module. The weights may be about to change, or have just done so."""
        self._memory.forget()
        return super().train(mode)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._memory.forget()
        super()._load_from_state_dict(*arguments)

    @property
    def _is_learning(self) -> bool:
        return self.training or torch.is_grad_enabled()

    def _asked(self, batch: Batch) -> list[Asked]:
        """Each question's photo and text. Every computation starts here."""
        if self.model.follow_adapters() or self._is_learning:
            self._memory.forget()
        questions = given(batch.question).each_string
        if batch.image is None:
            return [(None, question) for question in questions]
        photos = self._memory.photos(given(batch.image.grid))
        return [(photos[image], text) for image, text in zip(batch.image.index.tolist(), questions, strict=True)]

    def _reader(self, asked: Sequence[Asked]) -> Reader:
        """A reader that, outside training, takes up from the last call's photos and questions if they are the same."""
        if self._is_learning:
            return Reader(self.model, self.settings.tree_tokens)
        openings = [self.chat.opening(photo) for photo in dict.fromkeys(photo for photo, _ in asked)]
        if self.settings.choices:  # Its questions are read once only, together with their choices.
            return self._memory.reader([openings])
        return self._memory.reader([openings, [self.chat.asking(*own) for own in asked]])

    def _choices(self, batch: Batch, asked: Sequence[Asked]) -> list[Text]:
        offered, choices = given(batch.choices).offered, given(batch.answer)
        pairs = zip(offered.nonzero()[:, 0].tolist(), choices.index[offered].tolist(), strict=True)
        return [self._answer(asked[owner], given(choices.strings)[text]) for owner, text in pairs]

    def _answers(self, answers: Targets, asked: Sequence[Asked]) -> list[Text]:
        pairs = zip(answers.question.tolist(), answers.ids.tolist(), strict=True)
        return [self._answer(asked[owner], text_of(ids)) for owner, ids in pairs]

    def _answer(self, asked: Asked, text: str) -> Text:
        photo, question = asked
        return self.chat.answer(photo, question, as_sentence(text))

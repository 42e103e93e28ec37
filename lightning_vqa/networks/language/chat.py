"""Questions and answers as token ids, by the model's own processor and chat template."""

import re
from itertools import groupby, takewhile
from operator import eq
from typing import Any, NamedTuple

from PIL import Image

from lightning_vqa.errors import UserError
from lightning_vqa.networks.language.tree import Path, Photo, Text

QUESTION, _ANSWER = "{question}", "{answer}"
_BREAK = "\u200b"  # A space of no width. Put inside a control token's name, it makes that ordinary text.


class _Turn(NamedTuple):
    """The template's text around a question and its answer."""

    before_question: str
    before_reply: str  # When the model is to answer.
    before_answer: str  # When the answer is given. It may end in a space, which joins the answer's first token.
    closing: str


def as_sentence(answer: str) -> str:
    """An answer as instruction-tuned models write one, with a capital and a full stop."""
    answer = answer.strip()
    if answer.partition(" ")[0].islower():
        answer = answer[0].upper() + answer[1:]
    return f"{answer}." if answer[-1:].isalnum() else answer


class Chat:
    """One turn of a conversation: a photo, a question worded by `prompt`, and the answer."""

    def __init__(self, processor: Any, prompt: str) -> None:
        if not processor.chat_template:
            raise UserError("The model has no chat template. Give its instruction-tuned form as `model.network.model`.")
        has_tower = hasattr(processor, "image_token") and hasattr(processor, "tokenizer")
        self.tokenizer = processor.tokenizer if has_tower else processor
        controls = {i: token.content for i, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        if has_tower:
            self._image_id = self.tokenizer.convert_tokens_to_ids(processor.image_token)
            self._image_frame = _image_frame(processor, self._image_id)
            controls[self._image_id] = processor.image_token
        self._control_ids = set(controls)
        self._control_names = re.compile("|".join(map(re.escape, controls.values())))

        self._blind = _turn(processor, prompt, 0, has_tower)
        self._seeing = _turn(processor, prompt, 1, has_tower) if has_tower else self._blind
        closing = self._blind.closing
        # LLaVA's template closes an answer with a space alone.
        closers = [token for token in self.tokenizer.encode(closing, add_special_tokens=False) if token in controls]
        self.end: int = closers[0] if closers else self.tokenizer.eos_token_id

    def opening(self, photo: Photo | None) -> Path:
        """What comes before any question."""
        first, second = (self.asking(photo, question) for question in ("a", "b"))
        return first[: _shared_length(first, second)]

    def asking(self, photo: Photo | None, question: str) -> Path:
        """Everything that the model reads before it answers."""
        return self._encode(photo, self._as_text(question) + self._around(photo).before_reply)

    def question(self, photo: Photo | None, question: str) -> Text:
        """A question, as a text that the model might write after the opening."""
        asking, unfinished = self.asking(photo, question), self._encode(photo, self._as_text(question))
        path = asking[: _shared_length(asking, unfinished) + 1]  # One token more says that the question is over.
        return Text(path, len(path) - _shared_length(path, self.opening(photo)))

    def answer(self, photo: Photo | None, question: str, answer: str) -> Text:
        """An answer, as a text that the model might write after the question."""
        text = self._as_text(question) + self._around(photo).before_answer + self._as_text(answer)
        path = [*self._encode(photo, text), self.end]
        return Text(path, len(path) - _shared_length(path, self.asking(photo, question)))

    def decode(self, tokens: list[int]) -> str:
        """The text of tokens that the model wrote."""
        return self.tokenizer.decode(tokens, skip_special_tokens=True).replace(_BREAK, "").strip()

    def ends_question(self, token: int) -> bool:
        """Whether a question that is being written is over with this token."""
        return token in self._control_ids or any(mark in self.tokenizer.decode([token]) for mark in "?\n")

    def _around(self, photo: Photo | None) -> _Turn:
        return self._seeing if photo else self._blind

    def _as_text(self, text: str) -> str:
        return self._control_names.sub(lambda name: name[0][0] + _BREAK + name[0][1:], text)

    def _encode(self, photo: Photo | None, from_question: str) -> list[int | Photo]:
        text = self._around(photo).before_question + from_question
        has_start = bool(self.tokenizer.bos_token) and text.startswith(self.tokenizer.bos_token)
        tokens = self.tokenizer.encode(text, add_special_tokens=not has_start, verbose=False)
        if photo is None:
            return tokens
        place = tokens.index(self._image_id)
        framed = [photo if token == self._image_id else token for token in self._image_frame]
        return [*tokens[:place], *framed, *tokens[place + 1 :]]


def _turn(processor: Any, prompt: str, images: int, has_tower: bool) -> _Turn:
    def message(role: str, text: str, images: int) -> dict[str, Any]:
        parts = [{"type": "image"}] * images + [{"type": "text", "text": text}]
        return {"role": role, "content": parts if has_tower else text}

    user, assistant = message("user", prompt, images), message("assistant", _ANSWER, 0)
    asked = processor.apply_chat_template([user], add_generation_prompt=True, tokenize=False)
    answered, _, closing = processor.apply_chat_template([user, assistant], tokenize=False).rpartition(_ANSWER)
    before_question, _, before_reply = asked.partition(QUESTION)
    return _Turn(before_question, before_reply, answered.partition(QUESTION)[2], closing)


def _image_frame(processor: Any, image_id: int) -> list[int]:
    """What the processor turns the image token into, with the run of image tokens cut to one."""
    blank = Image.new("RGB", (64, 64))
    tokens = processor(text=[processor.image_token], images=[blank], add_special_tokens=False)["input_ids"][0]
    return [int(token) for token, run in groupby(tokens) for _ in ([token] if token == image_id else run)]


def _shared_length(first: Path, second: Path) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, first, second)))

"""Conversations, as LLaVA, chat templates and The Cauldron write them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.tables.names import a_few, is_named, name_key
from lightning_vqa.tables.sheets import Record, Sheet, as_text

_ASKERS, _ANSWERERS = ("human", "user"), ("gpt", "assistant", "model")
_PLACEHOLDER = re.compile(r"\s*<image>\s*")


def unfold_conversations(sheet: Sheet, question_column: str) -> Sheet:
    """Give each question in a conversation a row, with the reply to it as its answer."""
    column = next((name for name in sheet.columns if any(map(_is_conversation, sheet.sampled(name)))), None)
    if column is None or any(is_named(name, "question") for name in sheet.columns if name != column):
        return sheet
    has_images_inside = any(_images(cell) for cell in sheet.sampled(column))

    def questions(record: Record) -> Iterator[Record]:
        turns = record.get(column)
        for question, answer in _exchanges(turns):
            cells = {question_column: _PLACEHOLDER.sub(" ", question).strip(), "answer": answer}
            yield cells | {"image": _images(turns)} if has_images_inside else cells

    added = [question_column, "answer", "image"] if has_images_inside else [question_column, "answer"]
    note = f"Each turn of a conversation in {sheet.name} is a question of its own, asked without the earlier turns."
    return replace(sheet.reshaped([column], added, questions, unfolded=True), notes=[*sheet.notes, note])


def _is_conversation(cell: Any) -> bool:
    return any(speaker in _ASKERS for speaker, _ in _turns(cell))


def _turns(cell: Any) -> Iterator[tuple[str, Any]]:
    for turn in cell if isinstance(cell, list) else []:
        if isinstance(turn, dict) and "user" in turn and "assistant" in turn:
            yield from (("user", turn["user"]), ("assistant", turn["assistant"]))
        elif isinstance(turn, dict):
            yield name_key(as_text(turn.get("from", turn.get("role")))), turn.get("value", turn.get("content"))


def _exchanges(cell: Any) -> list[list[str]]:
    exchanges: list[list[str]] = []
    for speaker, content in _turns(cell):
        if speaker in _ASKERS:
            exchanges.append([_text(content), ""])
        elif speaker in _ANSWERERS and exchanges:
            exchanges[-1][1] = f"{exchanges[-1][1]} {_text(content)}".strip()
        elif speaker not in (*_ANSWERERS, "system"):
            raise UserError(f"a turn is from {a_few([speaker])!r}, who is none of {a_few(_ASKERS + _ANSWERERS)}")
    return exchanges or [["", ""]]  # So that a row with no question is named, not passed over.


def _parts(content: Any) -> list[Record]:
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else [{"text": content}]


def _text(content: Any) -> str:
    return "\n".join(as_text(part["text"]) for part in _parts(content) if part.get("text"))


def _images(cell: Any) -> list[Any]:
    parts = (part for _, content in _turns(cell) for part in _parts(content))
    images = (part.get("image") or part.get("image_url") for part in parts)
    return [image.get("url", image) if isinstance(image, dict) else image for image in images if image]

"""Telling whether a table names the right choice by its text, its letter or its position."""

import re
from collections.abc import Iterable
from typing import Literal

from lightning_vqa.errors import UserError
from lightning_vqa.text import fold

Reading = Literal["text", "letter", "index", "number"]
READINGS: tuple[Reading, ...] = ("text", "letter", "index", "number")
_SET_OPTION = (
    "Say which with --data.source.answer_is: text, letter, index (the first choice is 0) or number (the first is 1)."
)


def read_label(answer: str, options: list[str], reading: Reading) -> int | None:
    """The position in `options` that `answer` names, if it names one."""
    if reading == "text":
        folded = (index for index, option in enumerate(options) if fold(option) == fold(answer))
        return options.index(answer) if answer in options else next(folded, None)
    if reading == "letter":
        letter = re.fullmatch(r"\(?([a-z])[.)]?", answer.lower())
        position = ord(letter[1]) - ord("a") if letter else -1
    else:
        number = re.fullmatch(r"([0-9]{1,3})(\.0)?", answer)
        position = int(number[1]) - (reading == "number") if number else -1
    return position if 0 <= position < len(options) and options[position] else None


def infer_reading(rows: Iterable[tuple[str, list[str]]], table: str, advice: str = _SET_OPTION) -> Reading:
    """The reading that fits the most rows. Two that fit equally well and disagree are an error, never a guess."""
    fits = dict.fromkeys(READINGS, 0)
    disagreements = set()
    for answer, options in rows:
        labels = {reading: label for reading in READINGS if (label := read_label(answer, options, reading)) is not None}
        for reading, label in labels.items():
            fits[reading] += 1
            disagreements |= {(reading, other) for other in labels if labels[other] != label}
    best, *tied = (reading for reading in READINGS if fits[reading] == max(fits.values()))
    if rivals := [reading for reading in tied if (best, reading) in disagreements]:
        raise UserError(f"The answers in {table} could be read as {' or '.join([best, *rivals])}. {advice}")
    return best

"""Telling whether a table names the right choice by its text, its letter or its position."""

import re
from collections.abc import Iterable
from typing import Literal

from lightning_vqa.errors import UserError
from lightning_vqa.text import fold

Reading = Literal["text", "letter", "index", "number"]
READINGS: tuple[Reading, ...] = ("text", "letter", "index", "number")
_LETTER = re.compile(r"(?:answer:\s*)?\(?([a-z])(?:[.):]\s*(.*))?", re.IGNORECASE | re.ASCII | re.DOTALL)
_NUMBER = re.compile(r"([0-9]{1,3})(\.0)?")
_SET_OPTION = (
    "Say which with `data.source.answer_is`: text, letter, index (the first choice is 0) or number (the first is 1)."
)


def read_label(answer: str, options: list[str], reading: Reading) -> int | None:
    """The position in `options` that `answer` names, if it names one."""
    if reading == "text":
        return _position_of_text(answer, options)
    if not (found := (_LETTER if reading == "letter" else _NUMBER).fullmatch(answer)):
        return None
    position = ord(found[1].lower()) - ord("a") if reading == "letter" else int(found[1]) - (reading == "number")
    if position not in range(len(options)) or not options[position]:
        return None
    contradicted = reading == "letter" and found[2] and fold(found[2]) != fold(options[position])  # As in "B. red".
    return None if contradicted else position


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


def _position_of_text(answer: str, options: list[str]) -> int | None:
    """Case and spacing are overlooked, unless they are all that tells two options apart, as with CO and Co."""
    if answer in options:
        return options.index(answer)
    folded = fold(answer)
    alike = {option for option in options if fold(option) == folded}
    return options.index(alike.pop()) if len(alike) == 1 else None

"""Choices that carry their letters, in their own cells or inside the question."""

import re
from itertools import pairwise
from string import ascii_uppercase

from lightning_vqa.text import MAX_CHARACTERS

_LETTERED = re.compile(r"\(?([A-Za-z])\s?[.):]\s*(.*)", re.DOTALL)
_MARK = re.compile(r"(?<![^\s,;])\(?([A-Z])(?:[.:]\s|\)\s?)\s*")
_BEFORE_A_LIST = ("\n", "?", ".", ":", "\uff1f")
_HEADING = re.compile(r"^Question:\s*|\b(?:Options|Choices)\s*:\s*$", re.IGNORECASE)
_INSTRUCTION = re.compile(r"^(?:please )?(?:answer|select|choose|respond|reply)\b.*", re.IGNORECASE | re.MULTILINE)


def without_letters(options: list[str]) -> list[str]:
    """`B: blue` and `A: red` as `red` and `blue`: each at its letter's place, if every option has its own letter."""
    marked = [_LETTERED.match(option) for option in options if option]
    by_place = {ord(found[1].upper()) - ord("A"): found[2] for found in marked if found}
    places = len(options) + (len(marked) > 2)  # One letter may be skipped. With more, they are names such as E. coli.
    if len(by_place) < len(marked) or not any(by_place.values()) or max(by_place) >= places:
        return options
    return [by_place.get(place, "") for place in range(max(by_place) + 1)]


def inline_options(text: str) -> tuple[str, list[str]] | None:
    """The question and the options of a text that lists them after it as A, B and so on."""
    if "A" not in text or "B" not in text or len(text) > MAX_CHARACTERS:  # Most questions end here, at little cost.
        return None
    marks: list[re.Match[str]] = []
    for mark in _MARK.finditer(text):
        if mark[1] == "A" and text[: mark.start()].rstrip(" \t\r").endswith(_BEFORE_A_LIST):
            marks = [mark]
        elif marks and ascii_uppercase.index(mark[1]) == len(marks):
            marks.append(mark)
    if len(marks) < 2:
        return None
    last, _, afterwards = text[marks[-1].end() :].partition("\n")
    options = [text[mark.end() : after.start()].strip().rstrip(",;") for mark, after in pairwise(marks)]
    question = f"{_HEADING.sub('', text[: marks[0].start()]).strip()}\n{_INSTRUCTION.sub('', afterwards).strip()}"
    if last.rstrip().endswith("?") or not question.strip():  # The letters label things that the question goes on about.
        return None
    return question.strip(), [*options, last.strip()]

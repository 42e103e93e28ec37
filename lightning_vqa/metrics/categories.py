"""The question categories of Jabri et al.'s error analysis, found by wording. A question can be in several."""

import re

CATEGORIES = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "colour": r"\bcolou?r",
        "shape": r"\bshape",
        "counting": r"\bhow many\b",
        "spatial": r"\b(left|right|behind|in front of|above|below|under(neath)?|beneath|next to|beside|between)\b",
        "action": r"\bdoing\b",
        "causal": r"^\W*why\b",
    }.items()
}


def categories_of(question: str) -> list[str]:
    """The names of the categories that the question is in."""
    return [name for name, pattern in CATEGORIES.items() if pattern.search(question)]

"""Checking what a model is asked."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from lightning_vqa.errors import UserError
from lightning_vqa.metrics.answers import loose_form
from lightning_vqa.networks import Network
from lightning_vqa.text import check_question

FIELDS = ("image", "question", "choices", "story")


class Asked(NamedTuple):
    """One question, with its repeated choices merged."""

    image: Any
    question: str
    choices: list[str]
    story: str


def checked(network: Network, images: Any, questions: Any, choices: Any, stories: Any) -> list[Asked]:
    """The arguments of `answer_batch` as rows."""
    if isinstance(questions, str):
        raise UserError("`answer_batch` takes a list of questions. For one question, use `answer`.")
    columns = [[None] * len(questions) if column is None else column for column in (images, choices, stories)]
    if any(not hasattr(c, "__len__") or isinstance(c, str) or len(c) != len(questions) for c in columns):
        raise UserError("Give one image, list of choices or story for each question.")
    return [checked_row(network, *row) for row in zip(questions, *columns, strict=True)]


def pipeline_rows(image: Any, question: Any, more: dict[str, Any]) -> tuple[list[dict[str, Any]], bool]:
    """The arguments of a transformers pipeline as rows, and whether they were one question and no list."""
    images, questions = (list(given) if _is_many(given) else [given] for given in (image, question))
    shared = [{"question": own} | more for own in questions]
    rows = [other | (dict(own) if isinstance(own, Mapping) else {"image": own}) for own in images for other in shared]
    if unknown := sorted(more.keys() - FIELDS):
        raise TypeError(f"A model takes {', '.join(FIELDS)} and top_k, and not {unknown[0]}.")
    return rows, not (_is_many(image) or _is_many(question))


def _is_many(given: Any) -> bool:
    return isinstance(given, list | tuple | Iterator) or hasattr(given, "column_names")  # The last is a `Dataset`.


def checked_row(network: Network, question: Any, image: Any, choices: Any, story: Any) -> Asked:
    """One question, if the network can take it."""
    if network.needs_choices and choices is None:
        raise UserError("This model is multiple-choice: give it choices.")
    if network.reads.story and story is None:
        raise UserError("This model answers questions about a story: give it one.")
    if network.reads.image and image is None:
        raise UserError("This model needs an image.")
    if isinstance(choices, str) or (choices is not None and not len(choices)):
        raise UserError('Choices are a list of texts, as in ["red", "blue"].')
    question, offered = str(question or "").strip(), [str(choice) for choice in (() if choices is None else choices)]
    try:
        check_question(question, offered, story or "")
    except UserError as error:
        raise UserError(f"Cannot answer {question[:50]!r}: {error}.") from None
    # A multiple-choice model reads each choice as it is written. An open-ended one knows only what it means.
    return Asked(image, question, _merged(offered, str.strip if network.needs_choices else loose_form), story or "")


def _merged(choices: Iterable[str], key: Callable[[str], Hashable]) -> list[str]:
    first: dict[Hashable, str] = {}
    for choice in choices:
        first.setdefault(key(choice), choice)
    return list(first.values())

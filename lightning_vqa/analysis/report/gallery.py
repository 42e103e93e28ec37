"""Every question as a card, in the compact form that the page's script reads."""

import base64
import gzip
import json
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from lightning_vqa.analysis.report.charts import MOST_BARS
from lightning_vqa.analysis.report.records import Records, Tags, members

MOST_QUESTIONS = 500_000
_OPENING_VIEW_WEIGHT = 4  # It gets photos for this many cards, for each that a filter's option gets.
_WHOLE_PATHS_FOLDERS = re.compile(r"^(?:[A-Za-z]:)?[/\\](?:.*[/\\])?")


class Answers(NamedTuple):
    """What one model answered to each question."""

    name: str
    texts: Sequence[str]
    scores: Sequence[float]
    confidences: Sequence[float] | None = None


class Filter(NamedTuple):
    """A menu over the questions. Its options are the tags, commonest first."""

    label: str
    tags: Tags


@dataclass(frozen=True, eq=False)
class Gallery:
    """The cards, with the ways to filter and order them.

    Attributes:
        filters: By their names in the page's address.
        orders: By label, a key for each question. The lowest comes first, and the first order opens the page.
        details: By label, a line for each card. The search does not read them.
    """

    records: Records
    answers: Sequence[Answers]
    filters: Mapping[str, Filter]
    orders: Mapping[str, np.ndarray]
    details: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def opening_order(self) -> np.ndarray:
        """The places of the questions, as the page first shows them."""
        return np.argsort(next(iter(self.orders.values())), kind="stable")

    @cached_property
    def by_usefulness(self) -> np.ndarray:
        """The places of the questions. First come those near the top of the opening view, or of any filter's."""
        order = self.opening_order
        depth = np.arange(len(order)) / _OPENING_VIEW_WEIGHT
        for _, tags in self.filters.values():
            for places in islice(members(tags[row] for row in order.tolist()).values(), MOST_BARS):
                depth[places] = np.minimum(depth[places], np.arange(len(places)))
        return order[np.argsort(depth, kind="stable")]

    @property
    def count(self) -> int:
        """How many questions the page holds."""
        return min(len(self.records), MOST_QUESTIONS)

    def most_useful_images(self, count: int) -> list[str]:
        """The names of the images that a reader is likeliest to come upon."""
        names = (self.records["image"][row] for row in self.by_usefulness[: self.count].tolist())
        return list(dict.fromkeys(filter(None, names)))[:count]

    def packed(self, photos: Mapping[str, str]) -> str:
        """Everything that the script needs, as gzipped JSON in base64, in which no text can be taken for markup."""
        records, rows = self.records, np.sort(self.by_usefulness[: self.count]).tolist()

        def column(cells: Sequence[Hashable]) -> dict[str, list]:
            return _by_dictionary(cells[row] for row in rows)

        def rounded(numbers: Sequence[float] | np.ndarray) -> dict[str, list]:
            return column(np.round(numbers, 3).tolist())

        images = column(records["image"])
        has_own_choices = len(set(records["choices"])) > 1  # Choices that every card has would match every search.
        content: dict[str, Any] = {
            "count": len(rows),
            "id": column(records["id"]),
            "question": column(records["question"]),
            "image": images | {"values": list(map(_file_name, images["values"]))},
            "photos": {place: photos[name] for place, name in enumerate(images["values"]) if name in photos},
            "choices": column(records["choices"] if has_own_choices else [None] * len(records)),
            "right": column(list(map(_commonest_first, records["answers"]))),
            "answers": [
                {"name": name, "text": column(texts), "score": rounded(scores)}
                | ({} if confidences is None else {"confidence": rounded(confidences)})
                for name, texts, scores, confidences in self.answers
            ],
            "filters": [
                {"name": name, "label": label, "tags": column(tags)} for name, (label, tags) in self.filters.items()
            ],
            "orders": [{"label": label, "key": rounded(keys)} for label, keys in self.orders.items()],
            "details": [{"label": label, "text": column(lines)} for label, lines in self.details.items()],
        }
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
        return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()


def outcomes(scores: Iterable[float]) -> Tags:
    """Each score in a word. Ten people's answers, or a tie between choices, can give part of a mark."""
    return [("wrong",) if score == 0 else ("right",) if score > 0.999 else ("partly right",) for score in scores]


def either(facts: Iterable[bool], true: str, false: str) -> Tags:
    """A tag for each fact."""
    return [(true,) if fact else (false,) for fact in facts]


def breakdown_filters(records: Records) -> dict[str, Filter]:
    """A filter for each way of dividing the questions."""
    return {f"by {kind}": Filter(kind[:1].upper() + kind[1:], tags) for kind, tags in records.breakdowns.items()}


def _by_dictionary(cells: Iterable[Hashable]) -> dict[str, list]:
    """The distinct values, and a code for each cell: 0 for the next new value, or else its place counting from 1."""
    places: dict[Hashable, int] = {}
    codes = []
    for cell in cells:
        codes.append(code := places.get(cell, 0))
        if not code:
            places[cell] = len(places) + 1
    return {"values": list(places), "codes": codes}


def _commonest_first(answers: tuple[str, ...]) -> tuple[str, ...]:
    return answers if len(answers) == 1 else tuple(sorted(dict.fromkeys(answers), key=answers.count, reverse=True))


def _file_name(image: str | None) -> str | None:
    """An image's name as the table gives it, but without the user's folders if it is a whole path."""
    return image and _WHOLE_PATHS_FOLDERS.sub("", image)

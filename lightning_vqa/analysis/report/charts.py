"""The three kinds of panel that a page is made of, and the panels that runs and audits share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, NamedTuple
from urllib.parse import urlencode

import numpy as np

from lightning_vqa.analysis.report.records import Records, members
from lightning_vqa.metrics.statistics import interval

MOST_BARS = 12
_TICKS = 5


class Bar(NamedTuple):
    """A share from 0 to 1, with its interval and its number of questions where they are known."""

    label: str
    value: float
    low: float | None = None
    high: float | None = None
    questions: int | None = None
    style: str = ""  # A class in the style sheet.
    link: str = ""


@dataclass(frozen=True)
class Bars:
    """A bar chart."""

    title: str
    bars: Sequence[Bar]
    note: str = ""
    kind: ClassVar = "bars"


class Link(NamedTuple):
    """A table's cell that leads to some questions."""

    text: str
    link: str


@dataclass(frozen=True)
class Grid:
    """A table, whose first `text_columns` hold words and the rest figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Link]]
    note: str = ""
    text_columns: int = 1
    is_wide: bool = False
    kind: ClassVar = "grid"


class Axis(NamedTuple):
    """A plot's range in one direction, and the format of its ticks."""

    label: str
    low: float = 0
    high: float = 1
    format: str = "{:.0%}"

    def share(self, value: float) -> float:
        """How far along the axis a value lies."""
        return (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5

    def ticks(self) -> dict[str, float]:
        """Evenly spaced values along the axis, by their labels."""
        return {self.format.format(value): value for value in np.linspace(self.low, self.high, _TICKS)}


class Point(NamedTuple):
    """A point of a line, which may have an interval in y."""

    x: float
    y: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Plot:
    """Named lines."""

    title: str
    x: Axis
    y: Axis
    lines: Mapping[str, Sequence[Point]]
    note: str = ""
    has_diagonal: bool = False
    kind: ClassVar = "plot"


Panel = Bars | Grid | Plot


def link_to(**filters: str) -> str:
    """The address, within the page, of the gallery with these filters."""
    return f"#{urlencode(filters)}"


def breakdown_charts(records: Records, counted: np.ndarray, whose: str = "") -> Iterator[Bars]:
    """The accuracy on the `counted` questions, in each way of dividing them that has several parts."""
    for kind, tags in records.breakdowns.items():
        parts = members(names if is_counted else () for names, is_counted in zip(tags, counted, strict=True))
        if len(parts) < 2:
            continue
        bars = []
        for name, rows in islice(parts.items(), MOST_BARS):
            scores, link = records.scores[rows], link_to(**{f"by {kind}": name})
            bars.append(Bar(name, scores.mean(), *interval(scores, records.groups[rows]), len(rows), link=link))
        rest = f" These are the commonest {MOST_BARS} of {len(parts):,}." if len(parts) > MOST_BARS else ""
        yield Bars(f"Accuracy by {kind}", bars, f"{whose} The number of questions is in brackets.{rest}".strip())


def training_curves(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> Iterator[Plot]:
    """The loss and the validation accuracy of each named model, by epoch."""
    curves = ("train/loss", "Training loss", "{:.2f}"), ("val/accuracy", "Validation accuracy", "{:.0%}")
    for key, title, ticks in curves:
        lines = {
            name: [Point(epoch["epoch"], epoch[key]) for epoch in history if key in epoch]
            for name, history in histories.items()
        }
        if points := [point for line in lines.values() for point in line]:
            x = Axis("Epoch", *_round_range([point.x for point in points], 1), "{:.0f}")
            y = Axis("", *_round_range([point.y for point in points], 0.01), ticks)
            yield Plot(title, x, y, {name: line for name, line in lines.items() if line})


def _round_range(values: Sequence[float], unit: float) -> tuple[float, float]:
    """Ends between which every tick is a whole number of units."""
    step = unit * (_TICKS - 1)
    return step * math.floor(min(values) / step), step * math.ceil(max(values) / step)

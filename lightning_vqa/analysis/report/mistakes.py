"""The answers that a model mixes up most, and those that it is most sure of and yet gets wrong."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from lightning_vqa.analysis.report.charts import Grid, Link, link_to
from lightning_vqa.analysis.report.records import Records, Tags
from lightning_vqa.text import fold

_ROWS = 8


@dataclass(frozen=True, eq=False)
class Mistakes:
    """The answers to the `counted` questions that score nothing."""

    records: Records
    counted: np.ndarray

    @cached_property
    def _truths(self) -> list[str]:
        folded = cache(fold)
        return [folded(max(answers, key=answers.count)) for answers in self.records["answers"]]

    @cached_property
    def _pairs(self) -> dict[int, tuple[str, str]]:
        """The right and the given answer of each mistake, by its place."""
        given, rows = self.records["prediction"], np.flatnonzero(self.counted & (self.records.scores == 0))
        return {row: (self._truths[row], fold(given[row])) for row in rows.tolist() if given[row]}

    @cached_property
    def _commonest(self) -> dict[tuple[str, str], int]:
        return dict(Counter(self._pairs.values()).most_common(_ROWS))

    def confusion_tags(self) -> Tags:
        """For each question, which of the commonest confusions it is."""
        tags: dict[tuple[str, str] | None, tuple[str]] = {pair: (_named(pair),) for pair in self._commonest}
        return [tags.get(self._pairs.get(row), ()) for row in range(len(self.records))]

    def panels(self) -> Iterator[Grid]:
        """Both tables, if there is any mistake."""
        if self._pairs:
            yield from (self._most_confused(), self._most_confident())

    def _most_confused(self) -> Grid:
        totals = Counter(truth for truth, is_counted in zip(self._truths, self.counted, strict=True) if is_counted)
        rows: list[list[str | Link]] = [
            [*pair, Link(f"{count:,} of {totals[pair[0]]:,}", link_to(confusion=_named(pair)))]
            for pair, count in self._commonest.items()
        ]
        note = "Each count is out of the questions that have that right answer."
        return Grid("Most confused answers", ["Right answer", "Given", "Times"], rows, note, text_columns=2)

    def _most_confident(self) -> Grid:
        records, confidences = self.records, self.records["confidence"]
        rows: list[list[str | Link]] = [
            [
                Link(records["question"][row], link_to(id=records["id"][row])),
                *self._pairs[row],
                f"{confidences[row]:.1%}",
            ]
            for row in sorted(self._pairs, key=lambda row: -round(confidences[row], 3))[:_ROWS]
        ]
        note = "Look at these first: a confident mistake may be a wrong label."
        return Grid("Most confident mistakes", ["Question", "Right", "Given", "Sure"], rows, note, 3, is_wide=True)


def confidence_orders(records: Records) -> dict[str, np.ndarray]:
    """The gallery's orders for a model that gives its confidence."""
    confidences = np.round(records["confidence"], 3)
    return {
        "Most confident mistakes first": 2 * (records.scores > 0) - confidences,
        "Least confident first": confidences,
        "As in the data": np.zeros(len(records)),
    }


def _named(pair: tuple[str, str]) -> str:
    return " → ".join(pair)

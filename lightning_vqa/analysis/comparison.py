"""Runs side by side: seeds grouped, and the best tested against the others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lightning_vqa.analysis.tables import format_table, percent
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.metrics.statistics import Difference, paired_difference
from lightning_vqa.training.folders import RunFolder
from lightning_vqa.training.settings import flat_config

if TYPE_CHECKING:
    from lightning_vqa.inference.model import VQAModel

Question = tuple[str, str | None, str, str, int]  # Its id, image, wording and answers, and which repeat of those it is.


@dataclass(frozen=True, eq=False)
class Entry:
    """Runs on the same data whose settings differ only in the seed."""

    runs: list[RunFolder]
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        """The run's folder, or the one that holds all of its seeds, or else the first."""
        first = self.runs[0].path
        return str(first.parent if len(self.runs) > 1 and RunFolder(first.parent).config.exists() else first)

    @cached_property
    def metrics(self) -> dict[str, list[float]]:
        """Each figure, for each seed."""
        each = [run.read_metrics() for run in self.runs]
        return {name: [own[name] for own in each] for name in each[0] if all(name in own for own in each)}

    def scores(self, split: str) -> dict[Question, tuple[float, str]]:
        """Each question's mean score over the seeds, and its group."""
        first, *_ = each = [_scores(run, split) for run in self.runs]
        return {key: (sum(own[key][0] for own in each) / len(each), group) for key, (_, group) in first.items()}


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` returns. Printed, it is a table.

    Attributes:
        entries: Best on validation first.
        split: The split that they are compared on.
        differences: By an entry's name, its score less the first's, where both answered the same questions.
    """

    entries: list[Entry]
    split: str
    differences: dict[str, Difference]

    def __str__(self) -> str:
        settings = list(dict.fromkeys(["network", "inputs", *_differing(entry.settings for entry in self.entries)]))
        by_type = {key for entry in self.entries for key in entry.metrics if key.startswith(f"{self.split}/accuracy/")}
        scores = list(dict.fromkeys(["val/accuracy", f"{self.split}/accuracy", *sorted(by_type)]))
        header = ["run", *settings, "seeds", *(key.replace("/accuracy", "") for key in scores), "train seconds"]
        rows = [
            [
                entry.name,
                *(_shown(entry.settings.get(name)) for name in settings),
                len(entry.runs),
                *(_mean_and_spread(entry.metrics.get(key, [])) for key in scores),
                f"{np.mean(entry.metrics['time/train_seconds']):.0f}",
            ]
            for entry in self.entries
        ]
        return "\n\n".join([format_table(header, rows), *self._tests()])

    def _tests(self) -> list[str]:
        rows = [
            [name, f"{100 * gain:+.1f}", f"{100 * low:+.1f} to {100 * high:+.1f}", f"{p_value:.2g}"]
            for name, (gain, low, high, p_value) in self.differences.items()
        ]
        title = f"Against {self.entries[0].name} on the same {self.split} questions, paired and clustered by group:"
        return [title, format_table(["run", "points", "95% interval", "p"], rows)] if rows else []


def compare(*runs: "str | Path | VQAModel") -> Comparison:
    """Compare finished runs, given as folders, folders of runs, or the models that `train` returned."""
    roots = [Path(run).expanduser() if isinstance(run, str | Path) else run.run for run in runs]
    found = (RunFolder(path.parent) for root in roots if root for path in sorted(root.rglob("metrics.json")))
    finished = [run for run in dict.fromkeys(found) if run.model.exists() and "seeds" not in run.read_metrics()]
    if not finished:
        raise UserError(f"There are no finished runs in {', '.join(map(str, roots))}.")
    entries = sorted(_grouped(finished), key=lambda entry: -np.mean(entry.metrics["val/accuracy"]))
    split = "test" if any("test/accuracy" in entry.metrics for entry in entries) else "val"
    best, differences = entries[0].scores(split), {}
    for entry in entries[1:]:
        if best and (own := entry.scores(split)).keys() == best.keys():
            scores, groups = map(np.array, zip(*best.values(), strict=True))
            differences[entry.name] = paired_difference(np.array([own[key][0] for key in best]), scores, groups)
    return Comparison(entries, split, differences)


def _grouped(runs: list[RunFolder]) -> list[Entry]:
    """A seed that was run again is an entry of its own, since it says nothing of the spread."""
    entries: dict[tuple[str, int], Entry] = {}
    repeats = Counter[str]()
    for run in runs:
        settings, config = flat_config(read_json(run.model / "config.json")["recipe"]), run.read_config()
        seed, data = settings.pop("seed"), run.data_fingerprint
        content = data.read_text(encoding="utf-8") if data.exists() else run.path  # With no hash, it stands alone.
        same = str([config[section] for section in ("model", "data", "trainer", "init")] + [settings, content])
        repeats[f"{same} {seed}"] += 1
        entries.setdefault((same, repeats[f"{same} {seed}"]), Entry([], settings)).runs.append(run)
    return list(entries.values())


def _scores(run: RunFolder, split: str) -> dict[Question, tuple[float, str]]:
    scores, repeats = {}, Counter[Any]()
    for record in run.read_predictions(split) if split in run.predicted_splits() else ():
        if "score" in record and not record.get("trained"):
            asked = record["id"], record["image"], record["question"], str(record["answers"])
            repeats[asked] += 1
            scores[*asked, repeats[asked]] = record["score"], record.get("group") or record["image"] or record["id"]
    return scores


def _differing(all_settings: Iterable[dict[str, Any]]) -> list[str]:
    values: dict[str, set[str]] = defaultdict(set)
    for settings in all_settings:
        for name, value in settings.items():
            values[name] |= set() if value is None else {str(value)}
    return [name for name, distinct in values.items() if len(distinct) > 1]


def _mean_and_spread(scores: list[float]) -> str:
    spread = f" ± {percent(float(np.std(scores, ddof=1)))}" if len(scores) > 1 else ""
    return f"{percent(float(np.mean(scores)))}{spread}" if scores else ""


def _shown(setting: object) -> str:
    return "" if setting is None else re.sub(r"(revision=[0-9a-f]{7})[0-9a-f]{33}", r"\1", str(setting))

"""The figures of `metrics.json`. Every interval allows for questions that share a group."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.questions import commonest
from lightning_vqa.metrics.categories import categories_of
from lightning_vqa.metrics.statistics import interval, paired_difference, per_answer
from lightning_vqa.training.answered import Answered

Figures = dict[str, float]


def assess(split: str, answered: Answered) -> tuple[Figures, dict[str, dict]]:
    """A labelled split's figures, none of which names an answer, and each right answer's count and recall."""
    figures: Figures = {}
    if "trained" in answered.facts and split != "train":
        trained = answered.facts["trained"]
        figures["trained_questions"] = int(trained.sum())
        if trained.any():
            figures["accuracy_with_trained"] = answered.scores.mean().item()
        answered = answered.select(~trained)
    recalls: dict[str, dict] = {}
    if len(answered.rows):
        truths = [commonest(answers) for answers in _column(answered, "answers")]
        recalls, figures["macro_f1"] = per_answer([found.tied for found in answered.predictions], truths)
        figures = _headline(answered) | figures | _overlap(answered) | _breakdowns(answered)
    figures["questions"] = len(answered.rows)
    return {f"{split}/{name}": value for name, value in figures.items()}, recalls


def _headline(answered: Answered) -> Figures:
    facts, figures = answered.facts, _with_interval(answered, slice(None))
    figures |= {name: scores.mean().item() for name, scores in facts.items() if name.endswith("accuracy")}
    if "blind_accuracy" in facts:
        gain = paired_difference(answered.scores, facts["blind_accuracy"], answered.corpus.groups[answered.rows])
        figures |= {"image_gain": gain.difference, "image_gain_low": gain.low, "image_gain_high": gain.high}
    if "answerable" in facts:
        figures["answerable_share"] = facts["answerable"].mean().item()
    if unreadable := int((~facts["readable"]).sum()):
        figures["bad_image_questions"] = unreadable
    return figures


def _overlap(answered: Answered) -> Figures:
    """Where the model has met some of the photos or groups, its scores on those and on the others."""
    figures: Figures = {}
    for kind in ("photo", "group"):
        if (seen := answered.facts.get(f"seen_{kind}")) is not None and seen.any():
            for name, rows in {f"seen_{kind}": seen, f"unseen_{kind}": ~seen}.items():
                figures[f"{name}_questions"] = int(rows.sum())
                figures |= {f"{name}_accuracy": answered.scores[rows].mean().item()} if rows.any() else {}
    return figures


def _breakdowns(answered: Answered) -> Figures:
    table, scores = answered.corpus.table, answered.scores
    types = ([name] for part in even_parts(answered.rows) for name in table.types(part))
    figures = {f"accuracy/{name}": scores[places].mean().item() for name, places in _members(types).items()}
    for name, places in _members(map(categories_of, _column(answered, "question"))).items():
        figures[f"category/{name}/accuracy"] = scores[places].mean().item()
        figures[f"category/{name}/questions"] = len(places)
    if table.has("by"):
        cells = ([f"by/{column}/{value}" for column, value in row or ()] for row in _column(answered, "by"))
        for name, places in _members(cells).items():
            own = _with_interval(answered, places) | {"questions": len(places)}
            figures |= {f"{name}/{key}": value for key, value in own.items()}
    return figures


def _with_interval(answered: Answered, places: list[int] | slice) -> Figures:
    scores = answered.scores[places]
    low, high = interval(scores, answered.corpus.groups[answered.rows[places]])
    return {"accuracy": scores.mean().item(), "accuracy_low": low, "accuracy_high": high}


def _members(names_of_rows: Iterable[list[str]]) -> dict[str, list[int]]:
    """For each name, the places of the rows that have it."""
    members = defaultdict(list)
    for place, names in enumerate(names_of_rows):
        for name in names:
            members[name].append(place)
    return dict(sorted(members.items()))


def _column(answered: Answered, name: str) -> Iterator:
    return (cell for part in even_parts(answered.rows) for cell in answered.corpus.table.column(name, part))


def over_seeds(runs: list[Figures]) -> Figures:
    """Each figure's mean over several seeds' runs, and for accuracies the standard deviation, as `NAME_std`."""
    figures: Figures = {"seeds": len(runs)}
    for name in (name for name in runs[0] if all(name in run for run in runs)):
        values = [run[name] for run in runs]
        figures[name] = values[0] if len(set(values)) == 1 else float(np.mean(values))
        if name.endswith("accuracy"):
            figures[f"{name}_std"] = float(np.std(values, ddof=1))
    return figures

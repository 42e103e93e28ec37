"""The page of an audit."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from lightning_vqa.analysis.audit.names import DESCRIPTIONS, FULL_PROBES, PLAIN_NAMES
from lightning_vqa.analysis.report.audit_files import AuditFiles, Figures
from lightning_vqa.analysis.report.charts import MOST_BARS, Bar, Bars, Grid, Link, Panel, link_to, training_curves
from lightning_vqa.analysis.report.gallery import Answers, Filter, Gallery, breakdown_filters, either, outcomes
from lightning_vqa.analysis.report.mistakes import confidence_orders
from lightning_vqa.analysis.report.records import members
from lightning_vqa.analysis.report.rendering import Page
from lightning_vqa.training.folders import RunFolder

_LISTED_LABELS = 10


def audit_page(folder: RunFolder, dataset: str) -> Page:
    """The findings, each probe's and each given model's scores, and the questions by what solves them."""
    audit = AuditFiles.read(folder)
    curves = training_curves({PLAIN_NAMES[key]: history for key, history in audit.histories.items()})
    sections: dict[str, list[Panel]] = {
        "Probes": [_probe_bars(audit), _probe_table(audit), *_by_type(audit)],
        "Models": [*_leaderboard(audit), *_paired_tests(audit)],
        "Labels to check": [*_suspects(audit), *_disagreements(audit)],
        "Training of the probes": [*curves],
    }
    verdict, *findings = audit.findings
    return Page("Audit", dataset, [folder.path.resolve().name], verdict, findings, sections, _gallery(audit))


def _probe_bars(audit: AuditFiles) -> Bars:
    bars: list[Bar] = []
    for key, own in audit.probes.items():
        bar = Bar(PLAIN_NAMES[key], own["accuracy"], own["low"], own["high"])
        if own.get("shortcut"):
            bar = bar._replace(style="shortcut", link=link_to(shortcut=bar.label))
        bars.append(bar if bars else Bar(bar.label, bar.value, style="baseline"))
    note = "Orange is a shortcut." if any(bar.style == "shortcut" for bar in bars) else "None is a shortcut."
    return Bars("Accuracy of each probe", bars, f"{note} The thin lines are 95% intervals.")


def _probe_table(audit: AuditFiles) -> Grid:
    def meaning(key: str) -> str:
        described = "A model that sees the question and the image" if key in FULL_PROBES else DESCRIPTIONS[key]
        return "Picking any choice" if described == PLAIN_NAMES[key] else described.rstrip(",")

    rows = [
        [PLAIN_NAMES[key], meaning(key), ("yes" if own["shortcut"] else "no") if "shortcut" in own else ""]
        for key, own in audit.probes.items()
    ]
    return Grid("What each probe is", ["Probe", "Method", "Shortcut"], rows, text_columns=2, is_wide=True)


def _by_type(audit: AuditFiles) -> Iterator[Grid]:
    types = members(audit.records.breakdowns["type"])
    if len(types) > 1:
        rows: list[list[str | Link]] = [
            [
                Link(f"{name} ({len(places):,})", link_to(**{"by type": name})),
                *(f"{own['by_type'][name]:.0%}" for own in audit.probes.values()),
            ]
            for name, places in islice(types.items(), MOST_BARS)
        ]
        rest = f" These are the commonest {MOST_BARS} of {len(types):,}." if len(types) > MOST_BARS else ""
        header, note = ["Type", *map(PLAIN_NAMES.__getitem__, audit.probes)], "The number of questions is in brackets."
        yield Grid("Accuracy of each probe by type", header, rows, note + rest, is_wide=True)


def _leaderboard(audit: AuditFiles) -> Iterator[Grid]:
    def scored(own: Figures, part: str = "") -> str:
        if (accuracy := own[f"{part}accuracy"]) is None:
            return "none"
        ends = f" ({100 * own[f'{part}low']:.1f} to {100 * own[f'{part}high']:.1f})" if f"{part}low" in own else ""
        return f"{accuracy:.1%}{ends}"

    if audit.models:
        counts = [name for name in ("missing", "unread") if name in audit.models[0]]
        rows = [
            [own["name"], scored(own), scored(own, "shortcut_free_"), *(f"{own[name]:,}" for name in counts)]
            for own in audit.models
        ]
        header = ["Model", "All questions", "Shortcut-free", *map(str.title, counts)]
        note = "95% intervals are in brackets. A reply that is missing, or that could not be read, counts as wrong."
        yield Grid("Leaderboard", header, rows, note, is_wide=True)


def _paired_tests(audit: AuditFiles) -> Iterator[Grid]:
    leads: dict[tuple[str, str], dict[str, str]] = {}
    for pair in audit.pairs:
        lead, low, high = (f"{100 * pair[name]:+.1f}" for name in ("difference", "low", "high"))
        mark = "* " if pair["significant"] else ""
        leads.setdefault((pair["first"], pair["second"]), {})[pair["questions"]] = f"{mark}{lead} ({low} to {high})"
    if leads:
        rows = [[*names, own["all"], own.get("shortcut_free", "none")] for names, own in leads.items()]
        note = (
            "The lead is in points, with its 95% interval. A star marks one that holds, allowing for all of the pairs."
        )
        yield Grid(
            "Each model's lead", ["Model", "Over", "All questions", "Shortcut-free"], rows, note, 2, is_wide=True
        )


def _suspects(audit: AuditFiles) -> Iterator[Grid]:
    if audit.suspects:
        rows = [
            [_question(audit, row), row["label"], row["suggestion"], f"{row['label_probability']:.1%}"]
            for row in audit.suspects[:_LISTED_LABELS]
        ]
        header = ["Question", "Label", "Suggested", "Label's probability"]
        note = "These are the labels that a probe doubts most, and it may be wrong. See suspect_labels.csv."
        yield Grid("Likely wrong labels", header, rows, note, text_columns=3, is_wide=True)


def _disagreements(audit: AuditFiles) -> Iterator[Grid]:
    if audit.disagreements:
        rows = [
            [_question(audit, row), row["answer"], _question(audit, row, "other_"), row["other_answer"]]
            for row in audit.disagreements[:_LISTED_LABELS]
        ]
        note = "Each pair asks nearly the same about one photo. See disagreements.csv."
        yield Grid(
            "Questions that disagree",
            ["Question", "Label", "Other", "Its label"],
            rows,
            note,
            text_columns=4,
            is_wide=True,
        )


def _question(audit: AuditFiles, row: dict[str, Any], which: str = "") -> str | Link:
    """Labels are checked in every split, and only the audited questions have a card to link to."""
    key, text = row[f"{which}id"], row[f"{which}question"]
    return Link(text, link_to(id=key)) if key in audit.ids else f"{text} (id {key})"


def _gallery(audit: AuditFiles) -> Gallery:
    records, shown = audit.records, PLAIN_NAMES[audit.shown]
    solvers = [tuple(map(PLAIN_NAMES.__getitem__, keys)) for keys in records["shortcuts"]]
    answers = [Answers(shown, records["prediction"], records["score"], records["confidence"])]
    for name in (model["name"] for model in audit.models if "models" in records):
        replies = [models[name] for models in records["models"]]
        answers.append(
            Answers(name, [reply["answer"] or "" for reply in replies], [reply["score"] for reply in replies])
        )
    filters = {
        "shortcut": Filter("Solved by", [names or ("no shortcut",) for names in solvers]),
        "subset": Filter("Subset", either(records["shortcut_free"], "shortcut-free", "left out")),
        **{f"model {place}": Filter(own.name, outcomes(own.scores)) for place, own in enumerate(answers)},
        **breakdown_filters(records),
    }
    details, orders = {"Solved by": [" · ".join(names) for names in solvers]}, confidence_orders(records)
    if any(solvers) and "shortcut_score" in records:
        details["Shortcut score"] = [f"{score:+.2f}" for score in records["shortcut_score"]]
        orders = {"Highest shortcut score first": -np.round(records["shortcut_score"], 3)} | orders
    elif any(solvers):
        orders = {"Most shortcuts first": -np.array([len(names) for names in solvers])} | orders
    return Gallery(records, answers, filters, orders, details)

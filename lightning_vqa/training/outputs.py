"""The scores, predictions and results files that a run or an evaluation writes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.splits import published
from lightning_vqa.files import write_json
from lightning_vqa.metrics.results import write_results
from lightning_vqa.tables.writing import write_table
from lightning_vqa.training.answered import Answered
from lightning_vqa.training.figures import Figures, assess
from lightning_vqa.training.folders import RunFolder
from lightning_vqa.training.predictions import break_tie

_RECORDED_FACTS = {
    "trained": "trained",
    "seen_photo": "seen_photo",
    "familiar": "familiar",
    "blind_accuracy": "blind_score",
}


def write_outputs(folder: RunFolder | None, splits: Mapping[str, Answered]) -> Figures:
    """Score each split that has labels and, given a folder, write predictions and results files for all."""
    metrics: Figures = {}
    recalls = {}
    for split, answered in splits.items():
        if answered.is_labelled:
            figures, recalls[split] = assess(split, answered)
            metrics |= figures
        if folder:
            write_table(folder.predictions(split), records(answered))
            _write_results(folder, split, answered)
    if folder:
        write_json(folder.path / "per_answer.json", recalls)
    return metrics


def records(answered: Answered) -> Iterator[dict[str, Any]]:
    """Each question with its prediction, as `predictions/` holds them."""
    corpus, is_labelled = answered.corpus, answered.is_labelled
    for places in even_parts(np.arange(len(answered.rows))):
        rows, predictions = answered.rows[places], [answered.predictions[place] for place in places]
        columns = {name: corpus.table.column(name, rows) for name in ("id", "image", "question", "choices", "answers")}
        columns |= {
            "group": [f"{group:014x}" for group in corpus.groups[rows].tolist()],
            "prediction": [found.answer for found in predictions],
            "confidence": [found.confidence for found in predictions],
            "top": [[{"answer": text, "score": round(score, 4)} for text, score in found.top] for found in predictions],
        }
        if is_labelled:
            columns |= {"type": corpus.table.types(rows), "score": answered.scores[places].tolist()}
            columns["right_probability"] = [found.right_probability for found in predictions]
        if corpus.table.has("by"):
            columns["by"] = [dict(pairs or ()) for pairs in corpus.table.column("by", rows)]
        for fact, name in _RECORDED_FACTS.items():
            if fact in answered.facts:
                columns[name] = answered.facts[fact][places].tolist()
        yield from (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


def _write_results(folder: RunFolder, split: str, answered: Answered) -> None:
    corpus, source = answered.corpus, answered.corpus.source
    if not source.results_format:
        return
    # A server takes one answer for every question, and only from among the choices.
    rows = (
        record | {"prediction": record["prediction"] or break_tie(record["id"], record["choices"] or ())}
        for record in records(answered)
    )
    is_v2_test_dev = (split, source.results_format, getattr(source, "release", 2)) == ("test-dev", "vqa", 2)
    test = published(corpus).get("test", answered.rows) if is_v2_test_dev else answered.rows[:0]
    path = folder.path / "results" / f"{split}.json"
    write_results(path, source.results_format, rows, corpus.choices, also_ids=corpus.table.column("id", test))

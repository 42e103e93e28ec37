"""The scores and predictions that a run or an evaluation writes and prints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.module import VQAData
from lightning_vqa.files import digest, write_json
from lightning_vqa.metrics.results import write_results
from lightning_vqa.tables.writing import write_table
from lightning_vqa.training.scoring import Predictions, assess, score_rows


def write_evaluation(folder: Path | None, data: VQAData, predictions: Predictions) -> dict[str, float]:
    """Score each held-out split that has labels, and write predictions and results files for all."""
    metrics: dict[str, float] = {}
    recalls = {}
    for split in data.held_out:
        rows = data.splits.rows[split]
        scores = score_rows(data, rows, predictions) if data.corpus.labelled[rows].all() else None
        if scores is not None:
            figures, recalls[split] = assess(data, split, predictions, scores)
            metrics |= figures
        if folder:
            write_table(folder / "predictions" / f"{split}.jsonl", records(data, rows, predictions, scores))
            if results_format := data.source.results_format:
                write_results(folder / "results" / f"{split}.json", results_format, records(data, rows, predictions))
    if folder:
        write_json(folder / "per_answer.json", recalls)
    return metrics


def records(
    data: VQAData, all_rows: np.ndarray, predictions: Predictions, scores: np.ndarray | None = None
) -> Iterator[dict[str, Any]]:
    for part in even_parts(np.arange(len(all_rows))):
        rows = all_rows[part]
        columns = {name: data.corpus.column(name, rows) for name in ("id", "image", "question", "choices", "answers")}
        if scores is not None:
            columns |= {"type": data.corpus.types(rows), "score": scores[part].tolist()}
        for row, cells in zip(rows.tolist(), zip(*columns.values(), strict=True), strict=True):
            record, (tied, confidence) = dict(zip(columns, cells, strict=True)), predictions[row]
            # An evaluation server takes one answer, and only from among the choices. Ties go by a hash, not by order.
            tied = tied or (data.source.results_format and record["choices"]) or [""]
            choice = tied[0] if len(tied) == 1 else min(tied, key=lambda answer: digest(record["id"] + answer))
            yield record | {"prediction": choice, "confidence": confidence}


def describe_scores(metrics: dict[str, float], splits: list[str]) -> str:
    lines = []
    for split in splits:
        own = {key.removeprefix(f"{split}/"): value for key, value in metrics.items() if key.startswith(f"{split}/")}
        if not own:
            lines.append(f"{split}: no answers, so predictions and no score")
            continue
        lines.append(
            f"{split} accuracy: {own['accuracy']:.1%} (95% interval {own['accuracy_low']:.1%} to "
            f"{own['accuracy_high']:.1%}; {own['questions']:,} questions)"
        )
        types = [f"{key.partition('/')[2]} {value:.1%}" for key, value in own.items() if key.startswith("accuracy/")]
        labels = {
            "macro_f1": "macro-F1",
            "majority_accuracy": "majority answer",
            "blind_accuracy": "question-only model",
        }
        lines += [f"  by type: {', '.join(types[:12])}"] if len(types) > 1 else []
        lines.append("  " + ", ".join(f"{label} {own[key]:.1%}" for key, label in labels.items() if key in own))
        if "unseen_photo_questions" in own:
            score = f"{own['unseen_photo_accuracy']:.1%}" if own["unseen_photo_questions"] else "no score"
            lines.append(f"  on photos that are not in train: {score} ({own['unseen_photo_questions']:,} questions)")
        if "bad_image_questions" in own:
            lines.append(f"  {own['bad_image_questions']:,} questions with a bad image were counted as wrong")
    return "\n".join(lines)

"""Scoring a split's predictions, and calibrating their confidence."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.batches import Prediction
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.module import VQAData
from lightning_vqa.metrics.accuracy import Accuracy
from lightning_vqa.metrics.answers import score_tied
from lightning_vqa.metrics.categories import categories_of
from lightning_vqa.metrics.statistics import interval, per_answer
from lightning_vqa.networks import Network
from lightning_vqa.networks.batch import Ranking
from lightning_vqa.text import fold

Predictions = dict[int, Prediction]
Preference = Callable[[list[str]], list[float]]  # A question's choices, to a score for each.
NO_ANSWER = Prediction([], 0.0)
_CALIBRATION_QUESTIONS = 4096


def score_rows(data: VQAData, rows: np.ndarray, predictions: Predictions) -> np.ndarray:
    parts = (zip(*_beside_answers(data, part, predictions), strict=True) for part in even_parts(rows))
    return np.array([score_tied(data.scoring, *pair) for part in parts for pair in part])


def accuracies(data: VQAData, split: str, predictions: Predictions) -> dict[str, float]:
    parts = even_parts(data.splits.rows[split])
    types = [data.corpus.types(part) for part in parts]
    metric = Accuracy(data.scoring, sorted(set().union(*types)), sync_on_compute=False)  # Every rank has them all.
    for part, own_types in zip(parts, types, strict=True):
        metric.update(*_beside_answers(data, part, predictions), own_types)
    return {f"{split}/{name}": value.item() for name, value in metric.compute().items()}


def _beside_answers(data: VQAData, rows: np.ndarray, predictions: Predictions) -> tuple[list, list]:
    """Predictions, and what people answered. A missing prediction is wrong."""
    return [predictions.get(row, NO_ANSWER).tied for row in rows.tolist()], data.corpus.column("answers", rows)


def assess(
    data: VQAData, split: str, predictions: Predictions, scores: np.ndarray
) -> tuple[dict[str, float], dict[str, dict]]:
    """A labelled split's figures, none of which names an answer, and its per-answer recall."""
    corpus, rows = data.corpus, data.splits.rows[split]
    photos = data.photos[rows]
    truths = [max(answers, key=answers.count) for answers in corpus.column("answers", rows)]
    recalls, macro_f1 = per_answer([predictions[row].tied for row in rows.tolist()], truths)
    figures = dict(zip(("accuracy_low", "accuracy_high"), interval(scores, photos), strict=True))
    figures |= {"questions": len(rows), "macro_f1": macro_f1}
    if unreadable := int((~data.readable[rows]).sum()):
        figures["bad_image_questions"] = unreadable
    if split != "train" and (training := data.splits.rows.get("train")) is not None:
        figures["majority_accuracy"] = score_rows(data, rows, _majority(data, training, rows)).mean()
        unseen = ~np.isin(photos, data.photos[training])
        if corpus.image_names and not unseen.all():
            figures["unseen_photo_questions"] = int(unseen.sum())
            figures |= {"unseen_photo_accuracy": scores[unseen].mean()} if unseen.any() else {}
    members: dict[str, list[float]] = {}
    for question, score in zip(corpus.column("question", rows), scores.tolist(), strict=True):
        for category in categories_of(question):
            members.setdefault(category, []).append(score)
    for category, found in members.items():
        figures |= {
            f"category/{category}/accuracy": sum(found) / len(found),
            f"category/{category}/questions": len(found),
        }
    named = {f"{split}/{name}": value if isinstance(value, int) else float(value) for name, value in figures.items()}
    return accuracies(data, split, predictions) | named, recalls


def _majority(data: VQAData, training: np.ndarray, rows: np.ndarray) -> Predictions:
    """The most common training answer or, with choices, the most common of those offered."""
    counts = data.corpus.answer_counts(training)
    if data.batcher.questions.choices is None:
        return dict.fromkeys(rows.tolist(), Prediction(list(counts)[:1], 0))
    folded: Counter[str] = Counter()
    for answer, count in counts.items():
        folded[fold(answer)] += count
    return preferred(lambda choices: [folded[fold(choice)] for choice in choices], data.corpus, rows)


def preferred(preference: Preference, corpus: Corpus, rows: np.ndarray) -> Predictions:
    """For each row, all of the choices that tie for first."""
    predictions = {}
    for row, choices in zip(rows.tolist(), corpus.column("choices", rows), strict=True):
        best = max(scores := preference(choices))
        predictions[row] = Prediction([c for c, score in zip(choices, scores, strict=True) if score == best], 0)
    return predictions


def calibrate(network: Network, data: VQAData, device: torch.device) -> float:
    """The temperature at which the best answer's score best predicts, on validation, whether it is right."""
    rows = data.splits.rows["val"]
    rows = np.random.default_rng(0).permutation(rows[data.readable[rows]])[:_CALIBRATION_QUESTIONS]
    if not len(rows):
        return 1.0
    network.to(device).eval()
    rankings: list[Ranking] = []
    predictions: Predictions = {}
    for part in even_parts(rows, 256):
        batch = data.batcher.batch(part, network.needs)
        rankings.append(network.infer(batch, device))
        predictions |= data.batcher.predictions(batch, rankings[-1], 1)
    right = torch.from_numpy(score_rows(data, rows, predictions))
    right = (right * len(rows) + 1) / (len(rows) + 2)  # Platt's prior: a perfect score is no proof of certainty.

    def log_loss(log_temperature: float) -> float:
        best = torch.cat([ranking.probabilities(np.exp(log_temperature)).amax(1) for ranking in rankings])
        return torch.nn.functional.binary_cross_entropy(best.cpu().double().clamp(1e-6, 1 - 1e-6), right).item()

    return float(np.exp(minimize_scalar(log_loss, bounds=(-3, 3), options={"xatol": 0.01}).x))

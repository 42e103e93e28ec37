"""Making a model's scores the probabilities that it is right."""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from lightning_vqa.data.prepared import Prepared
from lightning_vqa.inference.ranked import Ranked
from lightning_vqa.inference.trained import Trained
from lightning_vqa.networks import Ranking
from lightning_vqa.training.abstention import with_levels
from lightning_vqa.training.predictions import evaluating

_MOST_QUESTIONS, _BATCH_SIZE = 4096, 256
_DOUBTING_GROUPS = 4
_LOG_TEMPERATURES = -2, 7


def calibrate(trained: Trained, prepared: Prepared, rows: np.ndarray, device: torch.device) -> Trained:
    """The model, with the temperature at which its best answer's score best predicts whether that is right on these
    rows, and with how accurate it is on them above each score."""
    corpus = prepared.corpus
    rows = np.random.default_rng(0).permutation(rows[prepared.readable[rows]])[:_MOST_QUESTIONS]
    if not len(rows):
        return trained
    rows, size = rows[np.argsort(corpus.photos[rows], kind="stable")], trained.settings.questions_at_once
    rankings, tied = [], []
    with evaluating(trained.network.to(device)):
        for part in np.array_split(rows, math.ceil(len(rows) / min(size, _BATCH_SIZE))):
            ranked = Ranked.of(trained, prepared.batcher, part, device)
            rankings.append(ranked.ranking)
            tied += ranked.best()
    # A few groups that went well prove little, so they are joined by a few more that are answered at chance.
    groups, chance = len(np.unique(corpus.groups[rows])), torch.cat([_chance(ranking) for ranking in rankings])
    scores = corpus.score(rows, tied)
    right = (groups * torch.from_numpy(scores) + _DOUBTING_GROUPS * chance) / (groups + _DOUBTING_GROUPS)

    def confidences(temperature: float) -> torch.Tensor:
        return torch.cat([ranking.probabilities(temperature).amax(1) for ranking in rankings])

    def log_loss(log_temperature: float) -> float:
        best = confidences(math.exp(log_temperature))
        return torch.nn.functional.binary_cross_entropy(best.double().clamp(1e-6, 1 - 1e-6), right).item()

    temperature = math.exp(minimize_scalar(log_loss, bounds=_LOG_TEMPERATURES, options={"xatol": 0.01}).x)
    familiar = trained.abstention.is_familiar(prepared.batcher, rows)
    trained = with_levels(trained, confidences(temperature).numpy(), scores, corpus.groups[rows], familiar)
    return replace(trained, temperature=temperature)


def _chance(ranking: Ranking) -> torch.Tensor:
    """A guess's chance of being right, [questions]. For an answer that is written freely it is none."""
    return (ranking.written is None) / ranking.logits.isfinite().sum(1).double()

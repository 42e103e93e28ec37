"""A network's ranking of one batch, read as answers and calibrated probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from lightning_vqa.data.batches import Batcher
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.inference.trained import Trained
from lightning_vqa.networks.batch import Batch, Ranking, Targets, given


class Candidate(NamedTuple):
    """One of a question's answers."""

    place: int  # In the ranking.
    text: str
    probability: float


@dataclass(frozen=True, eq=False)
class Ranked:
    """What a model makes of some rows, computed in fp32. Both the final evaluation and `answer` use it."""

    trained: Trained
    batcher: Batcher
    batch: Batch
    ranking: Ranking  # On the CPU.
    device: torch.device

    @classmethod
    def of(cls, trained: Trained, batcher: Batcher, rows: np.ndarray, device: torch.device) -> "Ranked":
        """Run the network, which is on `device` and in evaluation mode."""
        batch = batcher.batch(rows)
        return cls(trained, batcher, batch, trained.network.infer(batch, device).to(torch.device("cpu")), device)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[questions, candidates]"""
        return self.ranking.probabilities(self.trained.temperature).numpy()

    def best(self) -> list[list[str]]:
        """Each question's best answer, or all that tie for best."""
        return self.batcher.best(self.batch, self.ranking)

    def top(self, count: int) -> list[list[Candidate]]:
        """Each question's best few answers, best first."""
        logits, places = self.ranking.logits.topk(min(count, self.ranking.logits.shape[1]))
        questions, ranks = logits.isfinite().nonzero().numpy().T  # Padding is never an answer.
        candidates = places.numpy()[questions, ranks]
        texts = self.batcher.spell(self.batch, self.ranking, questions, candidates)
        found = map(Candidate, candidates.tolist(), texts, self.probabilities[questions, candidates].tolist())
        top: list[list[Candidate]] = [[] for _ in self.batch.rows]
        for question, candidate in zip(questions.tolist(), found, strict=True):
            # A language model may write one answer in two ways.
            if self.ranking.written is None or all(candidate.text != other.text for other in top[question]):
                top[question].append(candidate)
        return top

    def probabilities_of(self, answers: Sequence[Sequence[str]]) -> list[list[float | None]]:
        """For an open-ended model, the probability of each of each question's answers, or None if it cannot say it.

        An answer counts in any spelling. These are shares of all that the model could say, and are not rescaled.
        """
        vocabulary = given(self.trained.preprocessing.answers)
        ways = [
            (question, place, ids)
            for question, own in enumerate(answers)
            for place, answer in enumerate(own)
            for ids in vocabulary.ways_to_say(answer)
        ]
        totals: list[list[float | None]] = [[None] * len(own) for own in answers]
        if ways:
            questions, places, spellings = zip(*ways, strict=True)
            found = self._probabilities_of_ids(np.array(questions), Ragged.from_lists(spellings))
            for question, place, probability in zip(questions, places, found, strict=True):
                totals[question][place] = min(1.0, (totals[question][place] or 0.0) + probability)
        return totals

    def attention(self, question: int, place: int) -> list[list[float]] | None:
        """Where a grounded model looked for this candidate, as a square grid of weights."""
        if self.ranking.attention is None:
            return None
        weights = self.ranking.attention[question, min(place, self.ranking.attention.shape[1] - 1)]
        return weights.view(math.isqrt(len(weights)), -1).tolist()

    @torch.inference_mode()
    def _probabilities_of_ids(self, questions: np.ndarray, ids: Ragged) -> list[float]:
        if self.ranking.written is None:
            return self.probabilities[questions, ids.values].tolist()
        padded = torch.from_numpy(ids.padded(np.arange(len(questions))))
        answers = Targets(torch.from_numpy(questions), padded, torch.ones(len(questions))).to(self.device)
        with torch.autocast(self.device.type, enabled=False):
            likelihoods = self.trained.network.choice_log_likelihoods(self.batch.to(self.device), answers)
        return (likelihoods.cpu().double() / self.trained.temperature).exp().tolist()

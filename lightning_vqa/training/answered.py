"""A split's predictions, beside everything else that is known about each of its rows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.footprint import Footprint, Role
from lightning_vqa.data.prepared import Prepared
from lightning_vqa.data.splits import Splits
from lightning_vqa.inference.trained import Trained
from lightning_vqa.text import fold
from lightning_vqa.training.predictions import Prediction, predict_on_every_rank

Preference = Callable[[list[str]], list[float]]  # A question's choices, to a score for each.


@dataclass(frozen=True, eq=False)
class Answered:
    """Some rows of a corpus, with a model's predictions.

    Attributes:
        facts: A value for each row: `readable`, `familiar`, `answerable`, the fields of `Overlap`, and other models'
            scores under names that end in `accuracy`.
    """

    corpus: Corpus
    rows: np.ndarray
    predictions: Sequence[Prediction]
    facts: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def by(cls, trained: Trained, prepared: Prepared, rows: np.ndarray, device: torch.device) -> "Answered":
        """Ask a model."""
        corpus, facts = prepared.corpus, {"readable": prepared.readable[rows]}
        facts["familiar"] = trained.abstention.is_familiar(prepared.batcher, rows)
        if not corpus.choices and (vocabulary := trained.preprocessing.answers):
            texts, answers = corpus.table.answers
            given, counts = answers.take(rows)
            distinct, index = np.unique(given, return_inverse=True)
            sayable = np.array([vocabulary.can_say(texts[text]) for text in distinct.tolist()], bool)[index]
            facts["answerable"] = np.bincount(np.repeat(np.arange(len(rows)), counts), sayable, len(rows)) > 0
        return cls(corpus, rows, predict_on_every_rank(trained, prepared, rows, device), facts)

    @classmethod
    def pooled(cls, parts: Sequence["Answered"]) -> "Answered":
        """Several folds as one, in the table's order."""
        rows = np.concatenate([part.rows for part in parts])
        order, predictions = np.argsort(rows), [found for part in parts for found in part.predictions]
        facts = {name: np.concatenate([part.facts[name] for part in parts])[order] for name in parts[0].facts}
        return cls(parts[0].corpus, rows[order], [predictions[place] for place in order], facts)

    @property
    def is_labelled(self) -> bool:
        """Whether the right answers are known."""
        return bool(self.corpus.table.labelled[self.rows].all())

    @cached_property
    def scores(self) -> np.ndarray:
        """Each row's score."""
        return self.corpus.score(self.rows, [found.tied for found in self.predictions])

    def knowing(self, **facts: np.ndarray) -> "Answered":
        """The same, with more facts."""
        return replace(self, facts={**self.facts, **facts})

    def in_context(self, split: str, splits: Splits, met: Footprint, everything: Footprint) -> "Answered":
        """The same, beside the majority answer of the splits' training rows, and what the model has `met` of it."""
        if split == "train" or not self.is_labelled:
            return self
        facts = {}
        if len(met.subjects):
            scored = everything.select(self.rows, Role.VALIDATED)
            facts = met.overlap(scored, with_validation=split != "val")._asdict()
        if "train" in splits:
            facts["majority_accuracy"] = majority_scores(self.corpus, splits["train"], self.rows)
        return self.knowing(**facts)

    def select(self, wanted: np.ndarray) -> "Answered":
        """The rows for which `wanted` is true."""
        if wanted.all():
            return self
        predictions = [self.predictions[place] for place in np.flatnonzero(wanted).tolist()]
        facts = {name: values[wanted] for name, values in self.facts.items()}
        return Answered(self.corpus, self.rows[wanted], predictions, facts)


def majority_scores(corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The scores of the most common training answer or, with choices, of the most common of those offered."""
    spellings, counts = corpus.table.answer_counts(training), Counter[str]()
    for answer, count in spellings.items():
        counts[fold(answer)] += count
    if corpus.choices:
        return corpus.score(rows, preferred(lambda choices: [counts[fold(c)] for c in choices], corpus, rows))
    return corpus.score(rows, [[max(spellings, key=lambda answer: counts[fold(answer)], default="")]] * len(rows))


def preferred(preference: Preference, corpus: Corpus, rows: np.ndarray) -> list[list[str]]:
    """For each row, all of the choices that tie for first."""

    def best(choices: list[str]) -> list[str]:
        highest = max(scores := preference(choices))
        return [choice for choice, score in zip(choices, scores, strict=True) if score == highest]

    return [best(choices) for part in even_parts(rows) for choices in corpus.table.column("choices", part)]

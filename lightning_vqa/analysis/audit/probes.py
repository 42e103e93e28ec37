"""Running the probes: rules, a linear model and small networks, each on held-out questions."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from lightning.pytorch import seed_everything

from lightning_vqa.analysis.audit import rules
from lightning_vqa.analysis.audit.guesses import GUESS, guesses
from lightning_vqa.analysis.audit.names import LANGUAGE_MODEL
from lightning_vqa.analysis.audit.ngrams import Wording
from lightning_vqa.analysis.audit.open_network import OpenMLP
from lightning_vqa.analysis.audit.rounds import Rounds
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.prepared import Prepared, fit_steps
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.data.splits import Splits
from lightning_vqa.hardware import default_device
from lightning_vqa.inference.trained import Trained
from lightning_vqa.networks import MLP, Network
from lightning_vqa.networks.batch import given
from lightning_vqa.training.answered import Answered
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.trainers import fit

HIDDEN, LEARNING_RATE = 1024, 4e-3
_FEWEST_STEPS_AN_EPOCH = 8


@dataclass(eq=False)
class Probes:
    """Runs probes by name on some rounds. Every fold fits its own steps."""

    data: VQAData
    rounds: Rounds
    epochs: int
    seed: int
    language_model: str | None = None
    histories: dict[str, list[dict[str, float]]] = field(default_factory=dict)  # Of each network's last fit.

    def names(self, with_images: bool) -> list[str]:
        """The probes that suit the data: first the baseline, and last any that sees everything."""
        asked = [LANGUAGE_MODEL] * bool(self.language_model)
        if not self.data.corpus.choices:
            return ["majority", "opening", *asked, "Q", *["I", "Q+I"] * with_images]
        counting = ["chance", "frequency", "longest", *["position"] * self.data.source.publishes_order]
        return [*counting, "ngrams", *asked, "A", "A+Q", *["A+I", "A+Q+I"] * with_images]

    def encode_images(self) -> None:
        """Do so before any probe, so that a bad image is found at once. Raises `NoImages` if there are none."""
        data = self.data.with_splits(self.rounds.repeats[0][0])
        data.source.images(data.root)  # A table with none needs no encoder.
        fit_steps(data, self._network("A+I" if data.corpus.choices else "I"), default_device(), Preprocessing())

    def run(self, name: str, repeat: int) -> np.ndarray:
        """A probe's guess at each of the rounds' rows."""
        if name == LANGUAGE_MODEL:
            return self._ask_language_model()
        found = np.empty(len(self.data.corpus.table), GUESS)
        for splits in self.rounds.repeats[repeat]:
            if rule := self._wording.guess if name == "ngrams" else rules.RULES.get(name):
                found[splits["test"]] = rule(self.data.corpus, splits["train"], splits["test"])
            else:
                found[splits["test"]] = self._train(name, splits, repeat)
        return found[self.rounds.rows]

    def varies(self, name: str) -> bool:
        """Whether another repeat could give other guesses."""
        is_seeded = name not in ("ngrams", *rules.RULES)
        return name not in ("chance", LANGUAGE_MODEL) and (is_seeded or self.rounds.are_folds)

    @cached_property
    def _wording(self) -> Wording:
        return Wording.of(self.data.corpus, self.rounds.repeats[0][0]["train"], self.rounds.rows)

    def _network(self, inputs: Any) -> Network:
        return MLP(inputs, negatives=3, hidden=HIDDEN) if self.data.corpus.choices else OpenMLP(inputs, HIDDEN)

    def _train(self, inputs: str, splits: Splits, repeat: int) -> np.ndarray:
        data = self.data.with_splits(splits)
        data.batch_size = min(data.batch_size, math.ceil(len(splits["train"]) / _FEWEST_STEPS_AN_EPOCH))
        seed_everything(int(np.random.SeedSequence([self.seed, repeat]).generate_state(1)[0]), verbose=False)
        module = VQAModule(self._network(inputs), learning_rate=LEARNING_RATE)
        self.histories[inputs] = fit(module, data, max_epochs=self.epochs, enable_progress_bar=False).history
        return _guesses(module.to(default_device()).calibrated(), module.prepared(data), splits["test"])

    def _ask_language_model(self) -> np.ndarray:
        """It learns nothing from the data, so one pass serves every fold."""
        from lightning_vqa.networks import VLM

        data = self.data.with_splits(Splits({"train": self.rounds.rows}))
        module = VQAModule(VLM(given(self.language_model), inputs="Q"))
        module.build(data)
        return _guesses(module.trained, module.prepared(data), self.rounds.rows)


def _guesses(trained: Trained, prepared: Prepared, rows: np.ndarray) -> np.ndarray:
    answered = Answered.by(trained, prepared, rows, default_device())
    columns = zip(*((own.answer, own.confidence, own.right_probability) for own in answered.predictions), strict=True)
    return guesses(*columns, answered.scores)

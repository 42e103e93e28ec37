"""Every probe's guesses at the audited questions, and what follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tqdm.auto import tqdm

from lightning_vqa.analysis.audit.names import FULL_PROBES, LANGUAGE_MODEL
from lightning_vqa.analysis.audit.probes import Probes
from lightning_vqa.analysis.audit.subset import Subset, choose_subset
from lightning_vqa.analysis.audit.verdict import detectable_lead, holm, p_of_lead

_UNTRAINED = ("longest", LANGUAGE_MODEL)
_WORTH_REPEATING = 0.1  # A probe whose first p-value is above this is no shortcut.


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the probes made of the audited questions.

    Attributes:
        guesses: Each probe's, [repeats, questions]. The first is the baseline.
        groups: Each question's group, which is the unit of every test.
        in_folds: Whether the audited questions trained each other's probes.
    """

    guesses: Mapping[str, np.ndarray]
    groups: np.ndarray
    in_folds: bool

    @classmethod
    def gather(cls, probes: Probes, names: Sequence[str]) -> "Evidence":
        """Run each probe, and repeat those that may be shortcuts."""
        rounds, found = probes.rounds, dict[str, np.ndarray]()
        groups = probes.data.corpus.groups[rounds.rows]
        for name in tqdm(names, "Probing", leave=False, disable=None):
            found[name] = probes.run(name, 0)[None]
            so_far = cls(found, groups, rounds.are_folds)
            is_promising = name in so_far.tested and so_far.p_value(name) <= _WORTH_REPEATING
            if probes.varies(name) and (is_promising or name == so_far.baseline):
                found[name] = np.stack([*found[name], *(probes.run(name, n) for n in range(1, len(rounds.repeats)))])
        return cls(found, groups, rounds.are_folds)

    @property
    def baseline(self) -> str:
        """The probe that the others are tested against."""
        return next(iter(self.guesses))

    @property
    def tested(self) -> list[str]:
        """The probes that lack something which an honest answer needs."""
        return [name for name in self.guesses if name not in (self.baseline, *FULL_PROBES)]

    def scores(self, name: str) -> np.ndarray:
        """A probe's score at each question, averaged over its repeats."""
        return self.guesses[name]["score"].mean(0)

    def p_value(self, name: str) -> float:
        """Of a probe's lead over the baseline."""
        return p_of_lead(*self._test(name))

    @cached_property
    def shortcuts(self) -> list[str]:
        """The probes that beat the baseline."""
        return holm({name: self.p_value(name) for name in self.tested})

    @property
    def detectable(self) -> float:
        """A lead that any of the probes would probably have been called a shortcut for."""
        return max(detectable_lead(*self._test(name), len(self.tested)) for name in self.tested)

    @cached_property
    def subset(self) -> Subset:
        """Each question's shortcut score, and whether it is shortcut-free."""
        return choose_subset({name: self.guesses[name] for name in self.shortcuts}, self.guesses[self.baseline])

    def _test(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        return self.scores(name), self.scores(self.baseline), self.groups, self.in_folds and name not in _UNTRAINED

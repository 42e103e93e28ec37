"""Which questions are audited, and what the probes learn from. An audited question never trains its own probe."""

from dataclasses import dataclass

import numpy as np

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.splits import Splits, folds, published, with_val
from lightning_vqa.errors import UserError
from lightning_vqa.tables.names import counted

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Rounds:
    """For each repeat, splits whose test parts hold each of `rows` once."""

    rows: np.ndarray
    repeats: list[list[Splits]]
    notes: list[str]

    @property
    def are_folds(self) -> bool:
        """Whether the audited questions train each other's probes."""
        return len(self.repeats[0]) > 1


def labelled_splits(corpus: Corpus) -> dict[str, np.ndarray]:
    """The source's splits that have right answers."""
    labelled = corpus.table.has_label if corpus.choices else corpus.table.labelled
    splits = {name: rows[labelled[rows]] for name, rows in published(corpus).items() if labelled[rows].any()}
    if not splits:
        raise UserError("An audit needs questions with their right answers.")
    return splits


def audit_rounds(corpus: Corpus, repeats: int, seed: int) -> Rounds:
    """The test split, or else val, after training on train. With no training split, all questions in folds."""
    own = labelled_splits(corpus)
    audited = next((name for name in ("test", "val") if name in own), None)
    if "train" not in own or not audited:
        return fold_rounds(corpus, repeats, seed)
    rows, notes = own[audited], [f"The {audited} split is audited, by probes that learn from train."]
    if audited == "test" and "val" in own:
        splits = Splits({name: own[name] for name in ("train", "val", "test")})
    else:
        splits = with_val(corpus, own["train"], {"test": rows})
    if shared := int(np.isin(corpus.groups[rows], corpus.groups[own["train"]]).sum()):
        notes.append(f"Train shares a photo or group with {counted(shared, 'audited question')}.")
    return Rounds(rows, [[splits]] * repeats, notes)


def fold_rounds(corpus: Corpus, repeats: int, seed: int) -> Rounds:
    """Every labelled question in folds by photo and group, which are dealt afresh for each repeat."""
    rows, rng = np.sort(np.concatenate(list(labelled_splits(corpus).values()))), np.random.default_rng(seed)
    dealt = [folds(corpus, rows, FOLDS, rng) for _ in range(repeats)]
    splits = [[with_val(corpus, np.setdiff1d(rows, fold), {"test": fold}) for fold in parts] for parts in dealt]
    note = f"With no separate training split, all questions are audited in {FOLDS} folds, by photo and group."
    return Rounds(rows, splits, [note])

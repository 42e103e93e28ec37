"""A model's predictions for rows of a corpus."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm

from lightning_vqa.data.prepared import Prepared
from lightning_vqa.data.questions import commonest
from lightning_vqa.files import digest
from lightning_vqa.inference.ranked import Ranked
from lightning_vqa.inference.trained import Trained

TOP_ANSWERS = 3


class Prediction(NamedTuple):
    """A model's answer to one question. With an unreadable image there is none."""

    row: int  # In the source's table.
    id: str
    answer: str
    confidence: float
    tied: Sequence[str]  # The best answer, or all that tie for best.
    top: Sequence[tuple[str, float]]  # The best few answers, with their probabilities.
    right_probability: float | None  # That of the right answer, where it is known.


def predict(trained: Trained, prepared: Prepared, rows: np.ndarray, device: torch.device) -> list[Prediction]:
    """The predictions for one batch. The network is on `device`, and in evaluation mode."""
    ranked = Ranked.of(trained, prepared.batcher, rows, device)
    ids, of_right = prepared.corpus.table.column("id", rows), _right_probabilities(ranked, prepared, rows)
    predictions = []
    for row, key, tied, top, right in zip(
        rows.tolist(), ids, ranked.best(), ranked.top(TOP_ANSWERS), of_right, strict=True
    ):
        if prepared.readable[row]:
            listed = [(text, probability) for _, text, probability in top]
            predictions.append(Prediction(row, key, break_tie(key, tied), top[0].probability, tied, listed, right))
        else:
            predictions.append(Prediction(row, key, "", 0.0, (), (), right and 0.0))
    return predictions


def predict_on_every_rank(
    trained: Trained, prepared: Prepared, rows: np.ndarray, device: torch.device
) -> list[Prediction]:
    """The rows' predictions, in order. Ranks take turns at the batches of one process, and so get its results."""
    is_shared = torch.distributed.is_available() and torch.distributed.is_initialized()
    rank, ranks = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if is_shared else (0, 1)
    order, size = rows[np.argsort(prepared.corpus.photos[rows], kind="stable")], trained.settings.questions_at_once
    starts = tqdm(range(0, len(rows), size)[rank::ranks], "Answering", delay=2, leave=False, disable=rank > 0)
    with evaluating(trained.network.to(device)):
        own = [found for start in starts for found in predict(trained, prepared, order[start : start + size], device)]
    gathered = [own] * ranks
    if is_shared:
        torch.distributed.all_gather_object(gathered, own)
    by_row = {found.row: found for part in gathered for found in part}
    return [by_row[row] for row in rows.tolist()]


def break_tie(key: str, tied: Sequence[str]) -> str:
    """One of the tied answers, by a hash of the question's id: the order of the choices must not leak."""
    return tied[0] if len(tied) == 1 else min(tied, key=lambda answer: digest(key + answer), default="")


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Evaluation mode, for a while. Lightning leaves a network in the mode in which it finds it."""
    was_training = network.training
    network.eval()
    try:
        yield
    finally:
        network.train(was_training)


def _right_probabilities(ranked: Ranked, prepared: Prepared, rows: np.ndarray) -> list[float | None]:
    table = prepared.corpus.table
    if prepared.corpus.choices:
        of_label = ranked.probabilities[np.arange(len(rows)), table.label[rows]].tolist()
        return [found if known else None for found, known in zip(of_label, table.has_label[rows], strict=True)]
    right = [[commonest(answers)] if answers else [] for answers in table.column("answers", rows)]
    return [found[0] or 0.0 if found else None for found in ranked.probabilities_of(right)]

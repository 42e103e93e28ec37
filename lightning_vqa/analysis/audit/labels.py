"""Labels that are likely to be wrong."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.questions import commonest
from lightning_vqa.metrics.answers import loose_form
from lightning_vqa.text import tokenise

_SUSPECT = ("id", "split", "image", "question", "label", "suggestion", "label_probability", "suggestion_probability")
_DISAGREEMENT = ("image", "id", "question", "answer", "other_id", "other_question", "other_answer")
# Any other word may be all that tells two questions apart, as "left" and "right" do.
_FILLER = """
    a an the this that these those there here it is are was were be do does did can you we see seen shown visible
    picture pictured photo photograph image scene in of
"""
_FILLERS = frozenset(_FILLER.split())


def suspects(corpus: Corpus, rows: np.ndarray, guesses: np.ndarray) -> list[dict[str, Any]]:
    """The rows at which a held-out probe prefers another answer, by how much. Guesses are [repeats, rows]."""
    margins = (guesses["confidence"] - guesses["right"]).mean(0)
    surest = guesses[guesses["confidence"].argmax(0), np.arange(len(rows))]
    doubted = np.flatnonzero((guesses["score"].max(0) == 0) & (margins > 0))
    doubted = doubted[np.argsort(-margins[doubted], kind="stable")]
    columns = [corpus.table.column(name, rows[doubted]) for name in ("id", "split", "image", "question")]
    columns += [[commonest(answers) for answers in corpus.table.column("answers", rows[doubted])]]
    columns += [surest["answer"][doubted].tolist()]
    columns += [guesses[name].mean(0)[doubted].round(4).tolist() for name in ("right", "confidence")]
    return [dict(zip(_SUSPECT, cells, strict=True)) for cells in zip(*columns, strict=True)]


def disagreements(corpus: Corpus, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    """Pairs of questions on one photo that ask the same in nearly the same words, and whose answers conflict."""
    table, alike = corpus.table, defaultdict(list)
    rows = rows[table.has_image[rows]]
    for row, question in zip(rows.tolist(), table.column("question", rows), strict=True):
        words = (word.removesuffix("'s") for word in tokenise(question))
        alike[corpus.photos[row], tuple(word for word in words if word not in _FILLERS)].append(row)
    repeated = [same for same in alike.values() if len(same) > 1]
    rows, names = np.array([row for same in repeated for row in same], int), table.arrow.column_names
    cells = {name: dict(zip(rows.tolist(), table.column(name, rows), strict=True)) for name in names}
    for same in repeated:
        one_for_each_answer = {loose_form(commonest(cells["answers"][row])): row for row in reversed(same)}
        for pair in combinations(sorted(one_for_each_answer.values()), 2):
            answers, choices = ([cells[name][row] or [] for row in pair] for name in ("answers", "choices"))
            if _conflict(answers, choices):
                told = [(cells["id"][row], cells["question"][row], commonest(cells["answers"][row])) for row in pair]
                yield dict(zip(_DISAGREEMENT, (cells["image"][pair[0]], *told[0], *told[1]), strict=True))


def _conflict(answers: list[list[str]], choices: list[list[str]]) -> bool:
    """Whether two questions have no answer in common. With choices, one must also reject the other's answer."""
    first, second, first_choices, second_choices = ({*map(loose_form, own)} for own in (*answers, *choices))
    return not first & second and (not all(choices) or bool(first & second_choices or second & first_choices))

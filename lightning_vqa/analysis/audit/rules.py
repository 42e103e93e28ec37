"""Ways to answer that need only counting. Each learns from the training rows, and guesses at the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from lightning_vqa.analysis.audit.guesses import by_weights, guesses
from lightning_vqa.chunking import even_parts
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.questions import commonest
from lightning_vqa.text import fold, tokenise

Rule = Callable[[Corpus, np.ndarray, np.ndarray], np.ndarray]
_OPENING_WORDS, _FEWEST_WITH_OPENING = 4, 10


def chance(corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Any choice."""
    return by_weights(np.ones(corpus.table.choice_counts[rows].sum()), corpus, rows)


def frequency(corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The text that was most often right when it was offered (Chao et al. 2018)."""
    return _by_success(lambda choices: map(fold, choices), corpus, training, rows)


def position(corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Where the right answer most often stands, among questions with as many choices."""
    return _by_success(lambda choices: ((len(choices), place) for place in range(len(choices))), corpus, training, rows)


def longest(corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The longest choice. Training says only how sure to be of it."""

    def is_longest(choices: list[str]) -> Iterator[bool]:
        most = max(map(len, choices))
        return (len(choice) == most for choice in choices)

    success = _success_rates(is_longest, corpus, training)
    odds = max(success(True) / success(False), 1.001)
    marks = [mark for choices in _choices(corpus, rows) for mark in is_longest(choices)]
    return by_weights(np.where(marks, odds, 1), corpus, rows)


def majority(corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The commonest answer."""
    return _by_opening(0, corpus, training, rows)


def opening(corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The commonest answer to the training questions that share the longest frequent opening with this one."""
    return _by_opening(_OPENING_WORDS, corpus, training, rows)


RULES: dict[str, Rule] = {rule.__name__: rule for rule in (chance, frequency, longest, position, majority, opening)}


def _choices(corpus: Corpus, rows: np.ndarray) -> Iterator[list[str]]:
    return (choices for part in even_parts(rows) for choices in corpus.table.column("choices", part))


def _success_rates(
    kinds: Callable[[list[str]], Iterable[Hashable]], corpus: Corpus, training: np.ndarray
) -> Callable[[Hashable], float]:
    """How often each kind of choice was right when it was offered, smoothed towards chance."""
    seen, right = Counter[Hashable](), Counter[Hashable]()
    for choices, label in zip(_choices(corpus, training), corpus.table.label[training].tolist(), strict=True):
        seen.update(own := list(kinds(choices)))
        right[own[label]] += 1
    prior = right.total() / seen.total()
    return lambda kind: (right[kind] + prior) / (seen[kind] + 1)


def _by_success(
    kinds: Callable[[list[str]], Iterable[Hashable]], corpus: Corpus, training: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    success = _success_rates(kinds, corpus, training)
    rates = np.array([success(kind) for choices in _choices(corpus, rows) for kind in kinds(choices)])
    return by_weights(rates / (1 - rates), corpus, rows)


def _by_opening(length: int, corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    def described(rows: np.ndarray) -> Iterator[tuple[list[tuple[str, ...]], str]]:
        """Each row's openings, from none to the longest, and its answer."""
        for part in even_parts(rows):
            for question, answers in zip(*(corpus.table.column(n, part) for n in ("question", "answers")), strict=True):
                words = tokenise(question)[:length] if length else []
                yield [tuple(words[:count]) for count in range(len(words) + 1)], commonest(answers)

    counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for openings, answer in described(training):
        for words in openings:
            counts[words][fold(answer)] += 1
    totals = {words: own.total() for words, own in counts.items() if not words or own.total() >= _FEWEST_WITH_OPENING}
    best = {words: counts[words].most_common(1)[0] for words in totals}
    # Some metrics mind the spelling, so each answer is given in its commonest one.
    spellings = {fold(answer): answer for answer in reversed(corpus.table.answer_counts(training))}
    found = []
    for openings, answer in described(rows):
        words = next(words for words in reversed(openings) if words in totals)
        guess, count = best[words]
        found.append((spellings[guess], count / totals[words], counts[words][fold(answer)] / totals[words]))
    answers, confidences, right = zip(*found, strict=True)
    return guesses(answers, confidences, right, corpus.score(rows, [[answer] for answer in answers]))

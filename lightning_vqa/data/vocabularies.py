"""Tokenised texts, and the vocabularies fitted on them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from lightning_vqa.data.ragged import Ragged
from lightning_vqa.metrics.answers import loose_form
from lightning_vqa.networks.batch import END
from lightning_vqa.networks.heads import MAX_ANSWER_WORDS
from lightning_vqa.networks.needs import HeadKind
from lightning_vqa.text import fold, tokenise

UNKNOWN_WORD, END_MARK = "<unknown>", "<end>"


class Tokens:
    """Texts as indices into their own list of words."""

    def __init__(self, texts: Sequence[str]) -> None:
        ids: dict[str, int] = defaultdict(count().__next__)
        self.ids = Ragged.from_lists([ids[word] for word in tokenise(text)] for text in texts)
        self.words = list(ids)

    def counts(self, texts: np.ndarray) -> Counter[str]:
        """How often each word occurs in these texts, which may repeat."""
        distinct, repeats = np.unique(texts, return_counts=True)
        words, lengths = self.ids.take(distinct)
        totals = np.bincount(words, np.repeat(repeats, lengths), len(self.words))
        return Counter({word: int(total) for word, total in zip(self.words, totals, strict=True) if total})

    def sentences(self, texts: np.ndarray) -> list[list[str]]:
        """These texts as lists of words."""
        offsets = self.ids.offsets
        return [[self.words[word] for word in self.ids.values[offsets[text] : offsets[text + 1]]] for text in texts]


def extend(entries: Sequence[str], counts: Counter[str], limit: int) -> list[str]:
    """`entries`, then those of the `limit` most common that it lacks."""
    return list(dict.fromkeys([*entries, *(entry for entry, _ in counts.most_common(limit))]))


@dataclass(frozen=True)
class AnswerVocabulary:
    """What a head can say: words, whole answers in their most common spelling, or the decoder's words."""

    head: HeadKind
    entries: list[str]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {fold(entry): position for position, entry in enumerate(self.entries)}

    @cached_property
    def _loose_ids(self) -> dict[str, list[int]]:
        ids: dict[str, list[int]] = {}
        for position, entry in enumerate(self.entries):
            ids.setdefault(loose_form(entry), []).append(position)
        return ids

    def fitted(self, answers: Mapping[str, int], question_words: Counter[str], limit: int) -> "AnswerVocabulary":
        """This vocabulary, extended to the most common of what the training answers hold."""
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for answer, occurrences in answers.items():
            for piece in self._pieces(answer):
                spellings[fold(piece)][piece] += occurrences
        # The thesis has one vocabulary for both, so that it can answer with a word never seen as an answer.
        for word, occurrences in question_words.items() if self.head == "word" else ():
            spellings[fold(word)][word] += occurrences
        known = self.entries or ([END_MARK] if self.head == "decoder" else [])
        counts = Counter(
            {
                self.entries[self._ids[key]] if key in self._ids else spelt.most_common(1)[0][0]: spelt.total()
                for key, spelt in spellings.items()
            }
        )
        return replace(self, entries=extend(known, counts, limit))

    def encode(self, answer: str) -> list[int]:
        """The ids to train towards, or none if the head cannot say this answer."""
        ids = [self._ids.get(fold(piece), -1) for piece in self._pieces(answer)]
        if self.head != "decoder":
            return [known for known in ids if known >= 0][:1]
        return [*ids, END] if 0 < len(ids) < MAX_ANSWER_WORDS and -1 not in ids else []

    def can_say(self, answer: str) -> bool:
        """Whether the head can give exactly this answer, case and spacing apart."""
        return bool(self.encode(answer)) if self.head == "decoder" else fold(answer) in self._ids

    def ways_to_say(self, answer: str) -> list[list[int]]:
        """Every sequence of ids that says this answer, whatever its case, articles and outer punctuation."""
        if self.head != "decoder":
            return [[entry] for entry in self._loose_ids.get(loose_form(answer), ())]
        spellings = answer, loose_form(answer), f"{loose_form(answer)}."
        return [list(ids) for ids in dict.fromkeys(tuple(self.encode(text)) for text in spellings) if ids]

    def spell(self, ids: Sequence[int]) -> str:
        """The text that a decoder wrote."""
        return " ".join(self.entries[word] for word in ids if word != END)

    def _pieces(self, answer: str) -> list[str]:
        return tokenise(answer) if self.head == "word" else answer.split() if self.head == "decoder" else [answer]

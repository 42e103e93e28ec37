"""The answers of a network that can write any text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lightning_vqa.data.vocabularies import AnswerVocabulary
from lightning_vqa.metrics.answers import loose_form
from lightning_vqa.networks.batch import characters_of, text_of
from lightning_vqa.networks.needs import HeadKind
from lightning_vqa.text import fold


@dataclass(frozen=True)
class FreeText(AnswerVocabulary):
    """An answer's ids are its characters. The entries limit nothing, and only say how the data spells its answers.

    A language model writes "Two." or "A table." where the data has "2" and "table", and is not wrong for that.
    """

    def encode(self, answer: str) -> list[int]:
        return characters_of(answer.strip())

    def can_say(self, answer: str) -> bool:
        return True

    def ways_to_say(self, answer: str) -> list[list[int]]:
        return [self.encode(self._respelt(answer))]

    def spell(self, ids: Sequence[int]) -> str:
        return self._respelt(text_of(ids))

    def _respelt(self, text: str) -> str:
        """The training answer that says the same, or else the text with the capital and full stop that most have."""
        bare = text.strip().removesuffix(".")
        for spelling in (bare, text):
            if fold(spelling) in self._ids:
                return self.entries[self._ids[fold(spelling)]]
        if alike := self._loose_ids.get(loose_form(text)):
            return self.entries[alike[0]]
        has_capitals, has_stops = self._style
        styled = text.strip() if has_stops else bare
        return styled if has_capitals or not styled.partition(" ")[0].istitle() else styled[0].lower() + styled[1:]

    @cached_property
    def _style(self) -> tuple[bool, bool]:
        """Whether most entries start with a capital, and whether most end with a full stop."""
        capitals = sum(entry[:1].isupper() - entry[:1].islower() for entry in self.entries)
        return capitals >= 0, 2 * sum(entry.endswith(".") for entry in self.entries) >= len(self.entries)


def answer_vocabulary(head: HeadKind, entries: list[str]) -> AnswerVocabulary:
    """The vocabulary for this kind of head."""
    return (FreeText if head == "text" else AnswerVocabulary)(head, entries)

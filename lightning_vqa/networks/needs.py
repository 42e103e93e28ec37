"""What a network asks of the data: the inputs that it reads, and the task that it does."""

from dataclasses import dataclass
from typing import Literal

WordHead = Literal["word", "whole", "decoder"]
HeadKind = Literal[WordHead, "text"]


@dataclass(frozen=True)
class Reads:
    """The inputs that a network's batches hold.

    Args:
        question: The question's text.
        story: The text that the question is about.
        image: One vector for each image.
        patches: A grid of vectors for each image as well.
        vectors: One frozen vector for each text.
        words: The size of the vocabulary, if texts are read word by word.
        word_vectors: A frozen vector for each of those words.
        strings: The texts themselves, for a network with a tokenizer of its own.
    """

    question: bool = True
    story: bool = False
    image: bool = True
    patches: bool = False
    vectors: bool = True
    words: int = 0
    word_vectors: bool = False
    strings: bool = False


@dataclass(frozen=True)
class Head:
    """The vocabulary that a network answers from, which is fitted on the training answers.

    Args:
        kind: Whole answers, single words, the words that a decoder writes, or any text, whose ids are characters.
        size: The most entries.
        only: One answer to use in place of the training answers.
        vectors: Whether `prime` is given the entries' text vectors.
    """

    kind: HeadKind = "whole"
    size: int = 3000
    only: str | None = None
    vectors: bool = False


@dataclass(frozen=True)
class MultipleChoice:
    """The network scores each question's choices.

    Args:
        negatives: How many wrong choices are sampled for a training question. By default all are kept.
        head: With one, the network is given each choice's place in that vocabulary, and not its text.
    """

    negatives: int | None = None
    head: Head | None = None


@dataclass(frozen=True)
class OpenEnded:
    """The network scores the entries of its head."""

    head: Head = Head()


Task = MultipleChoice | OpenEnded


@dataclass(frozen=True)
class Shapes:
    """The sizes that the data gives a network to be built for."""

    image: int = 0  # The width of an image's vector.
    patch: int = 0  # The width of a patch's vector.
    texts: tuple[int, ...] = ()  # One width for each text encoder.
    paired_text: int | None = None  # The text encoder, if any, that shares a space with the image encoder.
    words: int = 0  # Entries in the vocabulary that is read.
    answers: int = 0  # Entries in the head's vocabulary.
    training_questions: int = 0

    @property
    def text(self) -> int:
        """The width of a text's vector, with every encoder's part joined."""
        return sum(self.texts)

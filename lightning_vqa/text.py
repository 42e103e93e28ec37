"""Tokenising, and the limits on text."""

import re
import unicodedata

from lightning_vqa.errors import UserError

MAX_CHARACTERS = 10_000
MAX_CHOICES = 100

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Kana and Han, where each character is a token.
_PUNCTUATION = ".,?!;:\"'`()\\[\\]_¿¡«»“”\u2018\u2013—…、。"
_SYMBOLS = "#$%&*+/<=>@\\\\^{|}~"
_LETTER = f"[^\\s{_PUNCTUATION}{_SYMBOLS}{_UNSPACED}-]"
_TOKEN = re.compile(
    rf"\d+(?:[.,:]\d+)+"  # 2.5, 1,000 and 10:30
    rf"|{_LETTER}+(?:'{_LETTER}+)?"
    rf"|[{_SYMBOLS}{_UNSPACED}]"
    rf"|(?<!\w)-|-(?!\w)"  # A sign, as in HER2- and -5, but not the hyphen of t-shirt.
)


def tokenise(text: str) -> list[str]:
    """Lower-case words, numbers and meaningful symbols. Text that is all punctuation is its own token."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    return _TOKEN.findall(text) or [text.strip()]


def fold(answer: str) -> str:
    """The form in which two answers are the same: case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFC", answer).casefold().split())


def check_question(question: str, choices: list[str], *other_texts: str) -> None:
    """Refuse a question that is empty or past the limits."""
    if not question:
        raise UserError("the question is empty")
    if len(choices) > MAX_CHOICES:
        raise UserError(f"there are {len(choices):,} choices, and the limit is {MAX_CHOICES}")
    longest = max(map(len, (question, *choices, *other_texts)))
    if longest > MAX_CHARACTERS:
        raise UserError(f"a text has {longest:,} characters, and the limit is {MAX_CHARACTERS:,}")

"""Reading the answer out of what a model wrote. A reply that does not commit to one answer has none."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from lightning_vqa.metrics.answers import loose_form
from lightning_vqa.text import tokenise

_LONGEST_REPLY = 20_000  # Of a longer one only the end is read, which is where reasoning concludes.
_BOXED = re.compile(r"\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}|<answer>([^<]*)</answer>")
_LATEX_TEXT = re.compile(r"\\(?:text|math)(?:bf|rm|it)?\s*\{([^{}]*)\}")
_MARKUP = re.compile(r"\*\*|__|`|\\[()\[\]]|^[ \t]*(?:#+|>|[-*•])[ \t]+", re.MULTILINE)

# Words that announce the answer, such as "Answer:", "the answer is" and "the closest option to 3.2 kN would be".
_CUE = re.compile(
    r"(?:(?<!wrong )(?<!incorrect )\banswer|\b(?:correct|best|closest|right|final) (?:option|choice|match|one))\b"
    r"(?:(?:[^.:\n]|\.\d){0,80}?(?:\bis\b|\bbe\b|:))?[\s:=\"-]*"
    r"|\bI(?: would| will|'d|'ll)? (?:choose|pick|select|go with)[\s:]*|答案[是为]?[\s:\uff1a]*",
    re.IGNORECASE,
)
_OPTION = r"(?:(?i:option|choice|letter):?\s+)"
_ALONE = re.compile(rf"{_OPTION}?[\W_]*([A-Za-z])[\W_]*")
# A letter, unless it is the first word of "A dog" or "I think".
_OPENING = re.compile(rf"{_OPTION}?[(\[*$'\"]*(?![AI] (?!because|since|as\b|is\b)\w|I['\u2019])([A-Z])(?![\w/-]|\.\w)")
_ANOTHER_LETTER = re.compile(r"[)\]]?\s*(?:,|/|\bor\b|\band\b)\s*\(?(?!I \w)[A-Z](?:[).,]|\s*$|\s+(?:or|and)\b)")
_MARKED = re.compile(rf"{_OPTION}\(?([A-Z])\b|(?<![\w)])\(([A-Z])\)|(?:^|(?<=: )|(?<=\bis ))([A-Z])[.):](?!\w)", re.M)
_LETTERED_LINE = re.compile(r"^[ (\[]*([A-Z])(?:[.):\]]+ *(.*?))? *$", re.MULTILINE)
_DECLARED = re.compile(r"\b([A-Z])\)? is (?:the )?(?:correct|right|best|answer)\b")
_DENIAL = re.compile(r"\b(?:not|cannot|unable|incorrect|wrong|neither|none|sorry)\b|n['\u2019]t\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[^A-Z][.!?])\s+|\n")


def read_choice(reply: str, options: Sequence[str]) -> int | None:
    """The position of the option that a reply chooses, by its letter or its text. A blank option keeps its letter."""
    text = _plain(reply)
    if (alone := _ALONE.fullmatch(text)) and (position := _position(alone[1].upper(), options)) is not None:
        return position
    if (position := _same_text(text, options)) is not None:
        return position
    if conclusions := [*_announced(text, options), *_restated(text, options)]:
        return max(conclusions, key=lambda conclusion: conclusion[0])[1]  # A model may change its mind.
    lines = text.splitlines() or [""]
    if _MARKED.match(text) and not _DENIAL.search(_sentences(text)[0][3:]) and not _lists_options(lines):
        return _opening_letter(text, options)
    return None if _lists_options(lines[-2:]) else _only_one_named(_sentences(text)[-1], options, lines[-1])


def read_short_answer(reply: str) -> str:
    """The answer that an open-ended reply announces last, or else all of the reply."""
    text = _plain(reply)
    announced = [text[cue.end() :] for cue in _CUE.finditer(text) if cue[0].strip().lower() != "answer"]
    return _sentences(announced[-1])[0].strip('"') if announced and announced[-1] else text


def _plain(reply: str) -> str:
    """The reply without its private reasoning and its markup."""
    text = reply.rpartition("</think>")[2][-_LONGEST_REPLY:]
    text = _BOXED.sub(lambda found: f"\nAnswer: {(found[1] or found[2] or '').strip()}\n", text)
    return _MARKUP.sub("", _LATEX_TEXT.sub(r"\1", text)).strip()


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip(" .$")] or [""]


def _position(letter: str, options: Sequence[str]) -> int | None:
    position = ascii_uppercase.index(letter)
    return position if position < len(options) and options[position] else None


def _same_text(text: str, options: Sequence[str]) -> int | None:
    """The one option that the text is. Case counts only where it tells two apart, as with CO and Co."""
    for form in (lambda own: own.strip(" ."), loose_form):
        wanted = form(text)
        if len(alike := {option for option in options if option and form(option) == wanted}) == 1:
            return options.index(alike.pop())
    return None


def _opening_letter(text: str, options: Sequence[str]) -> int | None:
    """The option that a text starts by naming. "A or B" names none."""
    line = text.partition("\n")[0]
    if alone := _ALONE.fullmatch(line):
        return _position(alone[1].upper(), options)
    if (position := _same_text(_sentences(line)[0], options)) is not None:
        return position
    found = _OPENING.match(line)
    return _position(found[1], options) if found and not _ANOTHER_LETTER.match(line, found.end()) else None


def _announced(text: str, options: Sequence[str]) -> Iterator[tuple[int, int | None]]:
    """Where the text says which the answer is, and the option that it names there."""
    for cue in _CUE.finditer(text):
        rest = text[cue.end() :]
        if (position := _opening_letter(rest, options)) is not None:
            if not _lists_options(rest.splitlines()[:2]) and not re.match(r"\W*\w\W* is (?:not|incorrect|wrong)", rest):
                yield cue.end(), position
        elif (letter := _OPENING.match(rest)) and _ANOTHER_LETTER.match(rest, letter.end()):
            yield cue.end(), None
    yield from ((found.start(), _position(found[1], options)) for found in _DECLARED.finditer(text))


def _restated(text: str, options: Sequence[str]) -> Iterator[tuple[int, int | None]]:
    """Where a line is nothing but a letter, or a letter and its option, unless such lines go through the options."""
    named = []
    for line in _LETTERED_LINE.finditer(text):
        position = _position(line[1], options)
        if position is not None and (not line[2] or loose_form(line[2]) == loose_form(options[position])):
            named.append((line.start(), position))
    is_last = named and "\n" not in text[named[-1][0] :] and not _lists_options(text.splitlines()[-2:])
    if is_last or len({position for _, position in named}) == 1:
        yield named[-1]


def _lists_options(lines: Sequence[str]) -> bool:
    """Whether lines go through the options in turn, which chooses none."""
    letters = [found[1] for line in lines if (found := re.match(r"\s*\(?([A-Z])[.):]", line))]
    return len(letters) > 1 and "".join(letters[:2]) in ascii_uppercase


def _only_one_named(sentence: str, options: Sequence[str], line: str) -> int | None:
    """The option that a closing line marks by its letter, or that its last sentence holds, if there is just one."""
    letters = {found[found.lastindex or 0] for found in _MARKED.finditer(line)}
    if len(letters) == 1 and not _DENIAL.search(_MARKED.split(line)[0].rpartition(". ")[2]):
        return _position(letters.pop(), options)
    if letters or _DENIAL.search(sentence):
        return None
    words = f" {' '.join(tokenise(sentence))} "
    held = {f" {' '.join(tokenise(option))} ": position for position, option in enumerate(options) if option}
    held = {phrase: position for phrase, position in held.items() if phrase in words}
    longest = [held[phrase] for phrase in held if not any(phrase in other != phrase for other in held)]
    return longest[0] if len(longest) == 1 else None

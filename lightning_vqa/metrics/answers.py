"""The rules that score one predicted answer against what people answered."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from lightning_vqa.text import fold

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_NUMBER_WORDS = """
    zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty
"""
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_OFFICIAL_DIGITS = {word: digits for word, digits in _DIGITS.items() if int(digits) <= 10} | {"none": "0"}
_EDGE_MARKS = " ,;:!?\"'`()[]¿¡«»“”\u2018\u2019…、。"
_ARTICLES = {"a", "an", "the"}
_CONTRACTED = """
    'ow's'at 'twas ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't
    haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am might've mightn't mightn't've must've
    mustn't needn't not've o'clock oughtn't shan't she'd've should've shouldn't shouldn't've somebody'd've somebody'll
    somebody's someone'd someone'd've someone'll someone's something'd something'd've something'll that's there'd
    there'd've there're there's they'd they'd've they'll they're they've wasn't we'd've we've weren't what'll what're
    what's what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're why's won't
    would've wouldn't wouldn't've y'all y'all'd've y'all'll you'd you'd've you'll you're you've
"""
# The official script restores one missing apostrophe, and has one entry backwards.
_REPAIRS = {
    word[:position] + word[position + 1 :]: word
    for word in _CONTRACTED.split()
    for position, character in enumerate(word)
    if character == "'"
} | {"somebody'd": "somebodyd"}


@lru_cache(maxsize=1 << 18)
def normalise(answer: str) -> str:
    """An answer's normal form under the official VQA script, quirks included."""
    drops_all = re.search(r"\d,\d", answer)
    marks = {ord(mark): "" if drops_all or f"{mark} " in answer or f" {mark}" in answer else " " for mark in _MARKS}
    words = re.sub(r"\.(?!\d)", "", answer.translate(marks), count=32).lower().split()
    return " ".join(_REPAIRS.get(word, _OFFICIAL_DIGITS.get(word, word)) for word in words if word not in _ARTICLES)


def loose_form(answer: str) -> str:
    """The form in which a choice is matched to a model's answer.

    Case, spacing, punctuation at the edges, articles and number words do not count. Signs and decimal points do.
    """
    folded = fold(answer)
    words = (folded.lstrip(_EDGE_MARKS).rstrip(_EDGE_MARKS + ".") or folded).split()
    # A last word is no article: it is the A of "vitamin A", or the whole answer.
    kept = [word for word in words[:-1] if word not in _ARTICLES] + words[-1:]
    return " ".join(_DIGITS.get(word, word) for word in kept)


def vqa_score(prediction: str, answers: Sequence[str]) -> float:
    """Official VQA accuracy: min(1, matches / 3), averaged over leaving out each annotator."""
    prediction, *answers = (text.replace("\n", " ").replace("\t", " ").strip() for text in (prediction, *answers))
    if len(set(answers)) > 1:
        prediction, *answers = map(normalise, (prediction, *answers))
    matches, others = answers.count(prediction), len(answers) - answers.count(prediction)
    return (matches * min(3, matches - 1) + others * min(3, matches)) / (3 * len(answers))


def exact_score(prediction: str, answers: Sequence[str]) -> float:
    """One if the prediction is among the answers, whatever its case and spacing."""
    return float(fold(prediction) in map(fold, answers))


def aokvqa_score(prediction: str, answers: Sequence[str]) -> float:
    """A-OKVQA's direct-answer score: a third for each person who gave exactly this answer."""
    return min(1, answers.count(prediction) / 3)


RULES: dict[str, Callable[[str, Sequence[str]], float]] = {
    "exact": exact_score,
    "vqa": vqa_score,
    "aokvqa": aokvqa_score,
}


def score_tied(rule: str, tied: Sequence[str], answers: Sequence[str]) -> float:
    """The expected score of picking among tied predictions at random. No prediction is a wrong one."""
    return sum(RULES[rule](prediction, answers) for prediction in tied) / max(len(tied), 1)


def answer_type(answer: str) -> str:
    """VQA's three answer types, for data that gives no types."""
    answer = normalise(answer)
    return "yes/no" if answer in ("yes", "no") else "number" if re.fullmatch(r"\d[\d.:]*", answer) else "other"

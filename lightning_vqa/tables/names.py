"""The names that people give to columns and to splits."""

import re
from collections.abc import Iterable
from functools import lru_cache

# Each field's names, in ranks. The best rank present wins, and two columns of one rank are two possible readings.
_RANKS = {
    "question": ["question", "questions question_text", "query prompt instruction problem stem sent q", "text"],
    "image": [
        "image",
        "images img photo picture image_0",
        "image_1",
        "image_path img_path photo_path figure_path file_path image_file img_file",
        "image_name img_name image_filename file_name",
        "file path figure scan image_url url",
        "image_id img_id photo_id",
    ],
    "answer": [
        "answer",
        "correct_answer right_answer gt_answer gold_answer ground_truth gt gold multiple_choice_answer answer_text",
        "answer_label answer_key answer_index answer_idx correct_choice_idx correct_choice correct_option",
    ],
    "answers": ["answers", "direct_answers gt_answers all_answers"],
    "choices": ["choices", "options multiple_choices answer_choices answer_options candidates"],
    "hint": ["hint", "context"],
    "story": ["story", "passage"],
    "id": ["id", "question_id", "qa_id", "qid", "uid", "pid", "index", "key"],
    "split": ["split", "set_name set subset partition phase data_split key"],
    "type": ["type", "answer_type", "category", "question_type"],
}
_SPLITS = {
    **dict.fromkeys(("train", "training", "trainset", "trainval", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "valset", "dev", "devset", "minival"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "testmini", "minitest"), "test"),
    "testdev": "test-dev",
}
_SHOWN = 12


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The form in which `PatientID`, `patient_id` and `Patient id:` are one name."""
    return re.sub(r"[\s_.:#*\u200b\ufeff-]+", "", name.casefold()) or name


USUAL_NAMES = {field: [[*map(name_key, rank.split())] for rank in ranks] for field, ranks in _RANKS.items()}
VAGUE_ANSWER_NAMES = ["label", "target", "ans", "a"]  # Taken only where nothing else holds the answers.


def is_named(name: str, *fields: str) -> bool:
    """Whether a column has a usual name of one of these fields, or of any field."""
    return any(name_key(name) in rank for field in fields or USUAL_NAMES for rank in USUAL_NAMES[field])


def words(name: str) -> list[str]:
    """The runs of letters in a name, in lower case: `myTrain_2014` has `my` and `train`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The one split that a cell, file or folder names, as `train2014` and `vqa_validate` do."""
    splits = {_SPLITS[word] for word in words(name) if word in _SPLITS}
    if {"test", "dev"} <= set(words(name)):
        return "test-dev"
    return splits.pop() if len(splits) == 1 else None


def a_few(names: Iterable[str]) -> str:
    """Names for a message: the first few, each cut short, and a count of the rest."""
    names = list(names)
    shown = ", ".join(name if len(name) <= 80 else f"{name[:77]}..." for name in names[:_SHOWN])
    return f"{shown} and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else shown


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in `1 question` and `1,200 questions`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"

"""Fitting a table's questions to the multiple-choice or the open-ended task."""

from lightning_vqa.errors import UserError
from lightning_vqa.sources.base import Row
from lightning_vqa.tables.contents import Contents
from lightning_vqa.tables.entries import Entry
from lightning_vqa.tables.names import counted
from lightning_vqa.text import fold

_TEST_SPLITS = ("test", "test-dev")
_FEWEST_FOR_VQA_ACCURACY = 4


def task_entries(contents: Contents, choices: bool, scoring: str) -> list[Entry]:
    """The questions that fit a task. What is left out is counted in the notes."""
    notes, entries = contents.notes, contents.entries
    if any(part.layout.sheet.in_progress for part in contents.parts):
        entries = [entry for entry in entries if _is_answered(entry) or entry.split in _TEST_SPLITS] or entries
        if count := len(contents.entries) - len(entries):
            notes.append(f"Left out {counted(count, 'question')} that nobody has answered yet.")
    _check_answered(entries)
    _forget_a_lone_split(entries, notes)
    fitting = [entry for entry in entries if entry.options and _has_a_right_choice(entry)]
    unfit = counted(len(entries) - len(fitting), "question")
    if not choices:
        if 0 < len(fitting) < len(entries):
            notes.append(f"A multiple-choice recipe would leave out {unfit} with no choices, or no one right choice.")
        _check_metric(entries, scoring, notes)
        return entries
    if not fitting:
        layout = entries[0].layout
        reason = "No row has two or more, and one right answer." if layout.choices else layout.lacks("choices")
        raise UserError(f"This recipe needs choices; with none, use `recipe=conf/lstm.yaml`. {reason}")
    if len(fitting) < len(entries):
        notes.append(f"Left out {unfit} with no choices, or no one right choice. An open-ended recipe uses them.")
    return fitting


def task_row(entry: Entry, choices: bool, scoring: str) -> Row:
    """A question as a row of the schema."""
    answers = [] if choices else list(entry.answers)
    # The official metrics count people's answers, to which the chosen one must not be added.
    if entry.answer and (not answers or (scoring == "exact" and fold(entry.answer) not in map(fold, answers))):
        answers.insert(0, entry.answer)
    row = {
        "split": entry.split,
        "id": entry.id,
        "image": entry.image,
        "group": entry.group,
        "story": entry.story or None,
        "question": entry.question,
        "choices": entry.options,
        "label": entry.position,
        "answers": answers or None,
        "type": entry.type,
        "by": entry.by,
    }
    if "" in entry.options:
        kept = [position for position, option in enumerate(entry.options) if option]
        row["choices"] = entry.choices
        row["label"] = None if entry.position is None else kept.index(entry.position)
        row["letters"] = "".join(chr(ord("A") + position) for position in kept) if kept[-1] >= len(kept) else None
    return row


def _is_answered(entry: Entry) -> bool:
    return bool(entry.answer or entry.answers)


def _has_a_right_choice(entry: Entry) -> bool:
    return len(entry.options) - entry.options.count("") > 1 and bool(entry.answer or not entry.answers)


def _check_answered(entries: list[Entry]) -> None:
    """A test split may withhold all of its answers. Any other gap would change a score unseen."""
    answered = {entry.split for entry in entries if _is_answered(entry)}
    for entry in entries:
        if not _is_answered(entry) and (entry.split in answered or entry.split not in _TEST_SPLITS):
            if entry.layout.fields.keys().isdisjoint(("answer", "answers")):
                raise UserError(f"{entry.layout.lacks('answer')} If the answers are in another file, give the folder.")
            raise entry.error("the answer is empty")


def _forget_a_lone_split(entries: list[Entry], notes: list[str]) -> None:
    """That a benchmark's rows are all `dev` says nothing of how to split them."""
    split = entries[0].split
    if split not in (None, "train") and _is_answered(entries[0]) and all(entry.split == split for entry in entries):
        notes.append(f"Every question is in the {split} split, so the table is taken to have no splits.")
        for entry in entries:
            entry.split = None


def _check_metric(entries: list[Entry], scoring: str, notes: list[str]) -> None:
    if scoring == "exact" and (count := sum(len(entry.answers) > 1 for entry in entries)):
        notes.append(f"There are several answers to {counted(count, 'question')}. Any of them counts as right.")
    for entry in entries if scoring == "vqa" else ():
        if _is_answered(entry) and len(entry.answers) < _FEWEST_FOR_VQA_ACCURACY:
            raise entry.error("VQA accuracy needs several people's answers. Set `data.source.metric=exact`")

"""Finding the column whose rows must stay in one split, such as a patient's or a video's."""

import re
from collections.abc import Mapping, Sequence

from lightning_vqa.tables.names import counted, words

_OWNERS = ("group", "patient", "participant", "subject", "subj", "case", "video", "study")  # The widest first.
_ID = "(?:id|no|nr|num|number|name|code|key|uid|uuid|instance ?uid|idx|index)"
_SCHOOL_WORDS = {"art", "biology", "chemistry", "geography", "history", "math", "mathematics", "physics", "science"}
_FEW_TOPICS = 10


def group_rank(column: str) -> int:
    """Above 0 for a name such as `patient`, `PatientID` or `anon_subject_no`, and lower for a wider kind of group."""
    name, inner_name = " ".join(words(column)), " ".join(words(column.rpartition(".")[2]))
    for rank, owner in enumerate(_OWNERS, 1):
        if inner_name == owner or (owner != "group" and re.fullmatch(rf"(?:.* )?{owner} ?{_ID}", name)):
            return rank
    return 0


def choose_group(candidates: Mapping[str, Sequence[str]]) -> tuple[str | None, list[str]]:
    """The column that keeps the others' rows together too, or else the first, with notes that say so."""
    notes, usable = [], {}
    for column, values in candidates.items():
        distinct = set(values) - {""}
        if len(distinct) > 1 and not _are_topics(column, distinct):
            usable[column] = values
        elif len(distinct) > 1:
            notes.append(
                f"The column {column!r} seems to hold topics, not people, so splits ignore it. If its rows must stay "
                f"together, set `data.source.columns.group={column}`."
            )
    if not usable:
        return None, notes
    divided = {name: [other for other in usable if _divides(usable[name], usable[other])] for name in usable}
    chosen = min(usable, key=lambda name: bool(divided[name]))
    values = usable[chosen]
    notes.append(
        f"Rows with the same {chosen!r} stay in one split ({counted(len(set(values) - {''}), 'group')}). To split by "
        "photo alone, set `data.source.columns.group=none`."
    )
    if blank := values.count(""):
        notes.append(f"{chosen!r} is empty for {counted(blank, 'question')}, which go by their photos.")
    notes += [f"Rows with the same {other!r} may still fall in different splits." for other in divided[chosen]]
    return chosen, notes


def _are_topics(column: str, values: set[str]) -> bool:
    """In exams, `subject` is Physics or History. People and cases are numbered, or else there are many."""
    if words(column)[-1] not in ("subject", "case", "study") or any(re.search(r"\d", value) for value in values):
        return False
    return len(values) <= _FEW_TOPICS or any(_SCHOOL_WORDS.intersection(words(value)) for value in values)


def _divides(groups: Sequence[str], others: Sequence[str]) -> bool:
    """Whether splitting by `groups` could part rows that share a value in `others`."""
    pairs = {(other, group) for other, group in zip(others, groups, strict=True) if other}
    return len(pairs) > len({other for other, _ in pairs}) or (groups is not others and "" in dict(pairs).values())

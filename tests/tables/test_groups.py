import pandas as pd
import pytest

from lightning_vqa.sources import Columns, InMemory


def read(columns=None, **cells):
    source = InMemory(pd.DataFrame({"question": "Q?", "answer": "a", **cells}), columns or Columns())
    return source.table(choices=False)["group"].to_pylist(), " ".join(source.notes(None))


@pytest.mark.parametrize(
    "name", ["patient_id", "PatientID", "Subject", "study", "StudyInstanceUID", "case no.", "video_name", "group"]
)
def test_a_column_named_for_an_owner_is_the_group_and_the_notes_say_so(name):
    groups, notes = read(**{name: ["p1", "p2", "p1"]})
    assert groups == ["p1", "p2", "p1"]
    assert name == "group" or f"Rows with the same {name!r} stay in one split (2 groups)" in notes


def test_a_patient_holds_their_studies_together():
    assert read(study_id=["s1", "s2", "s3"], patient_id=["p1", "p1", "p2"])[0] == ["p1", "p1", "p2"]


def test_an_id_saved_as_a_float_is_the_same_group():
    assert read(patient=["7", "7.0", "8"])[0] == ["7", "7", "8"]


def test_school_subjects_are_not_people():
    groups, notes = read(subject=["Physics", "History"])
    assert groups == [None, None]
    assert "seems to hold topics" in notes


def test_other_columns_are_listed_as_unused():
    groups, notes = read(Columns(group="none"), patient_id=["p1", "p2"], patient_age=[30, 40])
    assert groups == [None, None]
    assert "These columns are not used: patient_id, patient_age." in notes


def test_rotated_copies_of_a_question_are_one_group():
    groups, _ = read(answer="x", choices=["x|y|z", "y|z|x", "x|v|w"])
    assert groups[0] == groups[1] != groups[2]

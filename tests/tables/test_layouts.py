"""The same two questions, as different data sets and tools lay them out."""

import base64
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa.errors import UserError
from lightning_vqa.sources import Columns, Table, find_source, read_prompts
from lightning_vqa.tables.lists import as_list
from lightning_vqa.tables.options import inline_options
from lightning_vqa.tables.sheets import as_text
from tests.support import samples

ONE, TWO = samples.picture(1), samples.picture(2)
PHOTOS = {"images/1.png": ONE, "images/2.png": TWO}
EXPECTED = [(ONE, "What is it?", ["cat"]), (TWO, "Who is it?", ["dog"])]
PLAIN = "image,question,answer\n1.png,What is it?,cat\n2.png,Who is it?,dog\n"


def each(make):
    return [make(1, "What is it?", "cat"), make(2, "Who is it?", "dog")]


def write(files):
    for name, content in files.items():
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_bytes(content.encode() if isinstance(content, str) else content)
    return "data"


def read(path):
    source, root = find_source(path)
    return source.table(root, source.offers_choices(root)).to_pylist(), " ".join(source.notes(root))


def essentials(path):
    source, root = find_source(path)
    rows = read(path)[0]
    images = dict(source.images(root).read([row["image"] for row in rows]))
    return [(images[row["image"]], row["question"], row["answers"]) for row in rows]


def chat(question, answer):
    return [{"from": "human", "value": f"<image>\n{question}"}, {"from": "GPT", "value": answer}]


def labelled(answer):
    return [{"result": [{"from_name": "answer1", "to_name": "q1", "type": "textarea", "value": {"text": [answer]}}]}]


LAYOUTS = {
    "usual names": PHOTOS | {"t.csv": PLAIN.replace("image,question,answer", "img_name,Prompt,Ground truth")},
    "no header": PHOTOS | {"t.txt": "1|What is it?|cat\n2|Who is it?|dog\n"},
    "keyed by id": {
        "t.json": dict(each(lambda n, q, a: (f"k{n}", {"question": q, "answer": a, "image": "image.png"}))),
        "pictures/k1/image.png": ONE,
        "pictures/k2/image.png": TWO,
    },
    "nested": PHOTOS | {"t.json": each(lambda n, q, a: {"image": f"{n}.png", "qa": {"question": q, "answer": a}})},
    "a list in each row": PHOTOS
    | {"t.json": each(lambda n, q, a: {"image": f"{n}.png", "pairs": [{"question": q, "answer": a}]})},
    "parallel lists": PHOTOS | {"t.json": each(lambda n, q, a: {"image": n, "questions": [q], "answers": [a]})},
    "base64": {
        "t.tsv": "question\tanswer\timage\n"
        + "\n".join(each(lambda n, q, a: f"{q}\t{a}\t{base64.b64encode(samples.picture(n)).decode()}"))
    },
    "questions and annotations": {
        "asked.json": {"questions": each(lambda n, q, a: {"question_id": n, "image_id": n, "question": q})},
        "told.json": {"annotations": each(lambda n, q, a: {"question_id": n, "answers": [{"answer": a}]})[::-1]},
        "photos/set_000001.png": ONE,
        "photos/set_000002.png": TWO,
    },
    "conversations": PHOTOS | {"t.json": each(lambda n, q, a: {"image": f"{n}.png", "conversations": chat(q, a)})},
    "a list saved as .jsonl": PHOTOS | {"t.jsonl": each(lambda n, q, a: {"image": n, "question": q, "answer": a})},
    "label studio": PHOTOS
    | {
        "t.json": each(
            lambda n, q, a: {
                "data": {"image": f"/data/local-files/?d=images/{n}.png", "q1": q},
                "annotations": labelled(a),
            }
        )
    },
    "a folder for each split": {
        "train/metadata.csv": "file_name,question,answer\n1.png,What is it?,cat",
        "train/1.png": ONE,
        "validate/metadata.csv": "file_name,question,answer\n1.png,Who is it?,dog",
        "validate/1.png": TWO,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_needs_no_options_in_a_folder_or_a_zip(layout):
    assert essentials(write(LAYOUTS[layout])) == EXPECTED
    assert essentials(shutil.make_archive("zipped", "zip", ".", "data")) == EXPECTED
    assert not find_source("data")[0].offers_choices(Path("data"))


@pytest.mark.parametrize(
    "table",
    [
        "question,Choice A,Choice B,answer\nWhich?,A: cat,B: dog,B: dog",
        'question,answer\n"Which?\nOptions: A: cat, B: dog",B',
        'question,answer\n"Which?\n(A) cat\n(B) dog\nAnswer with the letter.",(B)',
        "question,options,answer\nWhich?,(A) cat (B) dog,B",
        "question,options,answer\nWhich?,B. dog|A. cat,B",
        "question,options,answer\nWhich?,\"{'B': 'cat', 'C': 'dog'}\",C",
        "question,options,answer\nWhich?,\"[['cat', 'dog']]\",B",
    ],
)
def test_choices_are_found_without_their_letters(table):
    (row,), _ = read(write({"t.csv": table}))
    assert (row["question"], row["choices"], row["label"]) == ("Which?", ["cat", "dog"], 1)


def test_a_skipped_letter_shifts_nothing_and_an_initial_is_no_letter():
    rows, _ = read(write({"t.csv": "question,choices,answer\nQ?,A. x|C. y|D. z,C\nR?,E. coli|A. niger|S. aureus,A"}))
    assert [row["answers"] for row in rows] == [["y"], ["E. coli"]]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"question": "Q?", "answers": {"2": 7, "3": 3}}, "a list was expected"),
        ({"turns": [*chat("Q?", "a"), {"from": "judge", "value": "R?"}]}, "a turn is from 'judge'"),
        ({"questions": ["Q?", "R?"], "answers": ["a"]}, "the lists in questions, answers differ in length"),
    ],
)
def test_answers_that_cannot_be_paired_are_refused(row, problem):
    with pytest.raises(UserError, match=f"t.json, row 1: {problem}"):
        read(write({"t.json": [row]}))


def test_a_split_column_that_disagrees_with_its_file_is_named_and_can_be_followed():
    write({"train.csv": "question,answer,split\nQ?,a,train\nR?,b,val", "test.csv": "question,answer\nS?,c"})
    rows, notes = read("data")
    assert [row["split"] for row in rows] == ["train", "train", "test"]
    assert "All of train.csv is taken as train" in notes
    assert Table(Columns(split="split")).table(Path("data"), False)["split"].to_pylist() == ["train", "val", "test"]


def test_choices_that_differ_only_in_case_keep_their_positions():
    rows, _ = read(write({"t.csv": "question,choices,answer\nA gas?,CO|Co,CO\nA metal?,CO|Co,Co"}))
    assert [(row["label"], row["answers"]) for row in rows] == [(0, ["CO"]), (1, ["Co"])]


def test_answer_and_answers_are_both_used():
    rows, _ = read(write({"t.csv": "question,answer,answers\nQ?,cat,kitten|kitty\nQ?,\"['a', 'b']\","}))
    assert [row["answers"] for row in rows] == [["cat", "kitten", "kitty"], ["a", "b"]]


def test_ten_answers_are_scored_as_vqa_is():
    source, _ = find_source(write({"t.json": [{"question": "Q?", "answers": ["cat"] * 9 + ["dog"]}]}))
    assert source.scoring(choices=False) == "vqa"
    frame = pd.DataFrame({"asked": ["Q?"], "answers": [["cat"] * 9 + ["dog"]]})
    for metric, scoring in {None: "vqa", "exact": "exact"}.items():
        assert find_source(frame, Table(Columns(question="asked"), metric=metric))[0].scoring(False) == scoring


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ({"qa": {"question": "Q?", "answer": "a"}}, {"qa": {"question": "Q?", "answer": "b", "hint": "Late."}}),
        ({"qa": [{"question": "Q?", "answer": "a"}]}, {"qa": [{"question": "Q?", "answer": "b", "hint": "Late."}]}),
        ({"data": {"q1": "Q?"}, "annotations": []}, {"data": {"q1": "Late.\nQ?"}, "annotations": labelled("b")}),
    ],
)
def test_a_field_that_only_a_late_row_has_is_read(early, late):
    rows, _ = read(write({"t.json": [early] * 150 + [late]}))
    assert (rows[-1]["question"], rows[-1]["answers"]) == ("Late.\nQ?", ["b"])


def test_nothing_is_dropped_unseen():
    asked = {"question": "Which?", "choices": ["cat", "dog"], "answer": "cat", "image_1": "1.png"}
    rows = [asked | {"hint": "It purrs."}, asked | {"image_2": "2.png"}, asked | {"image_1": None}]
    rows.append(asked | {"choices": [], "mood": "calm"})
    table, notes = read(write(PHOTOS | {"t.json": rows, "costs.csv": "item,cost\npen,1"}))
    assert [row["question"] for row in table] == ["It purrs.\nWhich?", "Which?", "Which?"]
    for count in ("Left out 1 question", "no image for 1 question", "several images for 1 question"):
        assert count in notes
    assert "columns are not used: mood. These files are not used: costs.csv." in notes


@pytest.mark.parametrize(
    ("files", "both"),
    [
        ({"t.csv": "prompt,query,answer\nA?,B?,c"}, "'query' or 'prompt'"),
        ({"a.csv": PLAIN, "b.csv": PLAIN.replace("cat", "cow")}, "a.csv, b.csv"),
        ({"t.csv": PLAIN, "x/1.png": ONE, "y/1.png": TWO}, "x/1.png or y/1.png"),
    ],
)
def test_two_possible_readings_are_both_named(files, both):
    with pytest.raises(UserError, match=both):
        read(write(files))


def test_a_missing_image_is_not_taken_from_another_folder():
    table = PLAIN.replace("1.png", "a/1.png").replace("2.png", "b/1.png")
    assert [image for image, *_ in essentials(write({"t.csv": table, "a/1.png": ONE}))] == [ONE, None]


def test_the_users_own_rows_line_up_with_the_table():
    source, root = find_source(write({"t.csv": "Prompt,A,B,answer,mood\nOpen?,,,x,calm\nWhich?,x,y,B,glad"}))
    assert source.table(root)["question"].to_pylist() == ["Which?"]
    assert source.own_rows(root, True) == [{"Prompt": "Which?", "A": "x", "B": "y", "answer": "B", "mood": "glad"}]


def test_prompts_need_no_answers():
    source, root = find_source(write(PHOTOS | {"t.csv": "image,question,choices\n2,Which?,cat|dog"}))
    (prompt,) = read_prompts(source, root)
    assert (prompt.image.read_bytes(), prompt.choices, prompt.place) == (TWO, ["cat", "dog"], "t.csv, row 2")
    assert prompt.cells == {"image": "2", "question": "Which?", "choices": "cat|dog"}
    with pytest.raises(UserError, match="no column 'story'"):
        list(read_prompts(source, root, needed=("story",)))


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"])).map(as_text), min_size=1))
def test_a_written_list_is_read_back(texts):
    assert as_list(json.dumps(texts)) == as_list(repr(texts)) == texts


@given(
    st.lists(st.text("ab1 ", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=10), st.sampled_from(" \n")
)
def test_options_inside_a_question_are_read_back(options, gap):
    lettered = [f"{chr(ord('A') + position)}. {option}" for position, option in enumerate(options)]
    assert inline_options(gap.join(["Which?", *lettered])) == ("Which?", options)

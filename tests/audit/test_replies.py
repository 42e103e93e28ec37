import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa import UserError, VQAData
from lightning_vqa.analysis.audit.free_text import read_choice, read_short_answer
from lightning_vqa.analysis.audit.replies import ReplyFile, name_files
from lightning_vqa.files import read_json
from tests.support import samples
from tests.support.benchmarks import without, written

OPTIONS = ["red", "dark red", "A dog", "blue"]
CASES = samples.REAL.parent / "cases"


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("b", "B"),
        ("(D)", "D"),
        ("B. dark red", "B"),
        ("**D**", "D"),
        ("Blue.", "D"),
        ("A dog", "C"),
        ("The answer is A dog.", "C"),
        ("The answer is (B).", "B"),
        ("The answer is A because it is warm.", "A"),
        ("ANSWER: d", "D"),
        ("The door is dark red.", "B"),
        ("A quick look shows that it is blue.", "D"),
        ("D. blue\n\nIt cannot be red, as (A) says.", "D"),
        ("B is the correct answer.", "B"),
        ("I would choose option D here.", "D"),
        ("A. red is wrong.\nB. dark red is too.\n\nSo the correct option is:\n\n**D. blue**", "D"),
        ("The answer is A. Wait, no: the final answer is D.", "D"),
        ("It comes to:\n\nB\n\nThat is all.", "B"),
        ("<think>The answer is A.</think>D", "D"),
        (r"So we get $\boxed{\text{B}}$.", "B"),
        ("<answer> D </answer> Not A.", "D"),
        ('{"answer": "D"}', "D"),
        ("答案是B", "B"),
        ("", None),
        ("E", None),
        ("A or B", None),
        ("The answer is A or B.", None),
        ("It is red or blue.", None),
        ("It is not blue.", None),
        ("The answer is not A.", None),
        ("A. red\nB. dark red\nC. A dog\nD. blue", None),
        ("I cannot see the image.", None),
    ],
)
def test_a_choice_is_read_only_from_a_reply_that_commits_to_one(reply, letter):
    assert read_choice(reply, OPTIONS) == (letter and "ABCD".index(letter))


def test_the_word_i_is_not_the_ninth_choice():
    options = [f"{number} kg" for number in range(10)]
    assert [read_choice(own, options) for own in ("I don't know.", "Answer: I think 3 kg", "I.")] == [None, 3, 8]


@given(
    st.lists(st.sampled_from([*"ABI.:()*\n \\{}é", "answer is ", "red", r"\boxed{"])).map("".join), st.integers(0, 3)
)
def test_any_text_is_read_without_error_and_a_final_answer_outweighs_it(noise, position):
    assert read_choice(noise, OPTIONS) in (None, 0, 1, 2, 3)
    assert read_choice(f"{noise}\n\nFinal answer: {'ABCD'[position]}", OPTIONS) == position


@pytest.mark.parametrize(
    "reply", ["two", "The answer is two", "Let me count.\n**Answer:** two\nThanks.", r"\boxed{two}"]
)
def test_an_open_answer_is_read_from_its_announcement(reply):
    assert read_short_answer(reply) == "two"


def questions():
    """Twelve questions, whose right answers take every place."""
    return [
        {"id": f"q{n}", "question": f"What is {n}?"}
        | {letter: f"{letter.lower()}x{n}" for letter in "ABCD"}
        | {"answer": "ABCD"[n % 4]}
        for n in range(12)
    ]


def said(row):
    """A model that is wrong at every fourth question."""
    return row["answer"].replace("D", "A")


def scored(saved, name="replies.json", rows=None, source=None):
    corpus = (source or VQAData(written(rows or questions(), "bench.csv"))).corpus
    if isinstance(saved, dict):
        Path(name).write_text(json.dumps(saved))
    else:
        written(saved, name)
    return ReplyFile.open(Path(name)).score(corpus, np.arange(len(corpus.table)))


SAVED = {
    "vlmevalkit.xlsx": lambda rows: [row | {"prediction": f"{said(row)}. {row[said(row)]}"} for row in rows],
    "mmmu.json": lambda rows: [{"id": row["id"], "answer": row["answer"], "response": said(row)} for row in rows],
    "lmms-eval.jsonl": lambda rows: [
        {"doc_id": n, "doc": row, "target": row["answer"], "resps": [["?"]], "filtered_resps": [said(row)]}
        for n, row in enumerate(reversed(rows))
    ],
    "lmms-eval-without-doc.jsonl": lambda rows: [
        {"doc_id": n, "target": row["answer"], "filtered_resps": [said(row)]} for n, row in enumerate(rows)
    ],
    "keyed.json": lambda rows: {row["id"]: said(row) for row in rows},
    "keyed-objects.json": lambda rows: {row["id"]: {"answer": row["answer"], "output": said(row)} for row in rows},
    "vqa.json": lambda rows: [{"question_id": row["id"], "answer": row[said(row)]} for row in rows],
    "visual7w.json": lambda rows: [{"qa_id": row["id"], "candidates": [{"answer": row[said(row)]}]} for row in rows],
    "positions.csv": lambda rows: [{"id": row["id"], "prediction": "ABCD".index(said(row))} for row in rows],
    "shuffled.json": lambda rows: [
        {"id": row["id"], "options": [row[own] for own in "DCBA"], "response": "DCBA"["ABCD".index(said(row))]}
        for row in rows
    ],
}


@pytest.mark.parametrize("name", SAVED)
def test_replies_are_scored_as_their_tool_saves_them(name):
    replies = scored(SAVED[name](questions()), name)
    assert (replies.scores.tolist(), replies.missing, replies.unread) == ([1, 1, 1, 0] * 3, 0, 0)


def test_letters_keep_their_meaning_past_a_blank_option():
    rows = [row | {"A": ""} if row["answer"] != "A" else row for row in questions()]
    assert scored({row["id"]: row["answer"] for row in rows}, rows=rows).scores.all()


def test_missing_and_unreadable_replies_are_counted_and_wrong():
    rows = [row | {"id": n} for n, row in enumerate(questions())]
    saved = [{"id": float(row["id"]), "prediction": row["answer"] if row["id"] else "No idea."} for row in rows[:-2]]
    replies = scored(saved, "floats.csv", rows)
    assert (replies.scores.sum(), replies.missing, replies.unread) == (9, 2, 1)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (questions(), "surely the model's replies"),
        (without(questions(), *"ABCD"), "surely the model's replies"),
        ([{"id": row["id"], "answer": row["answer"], "gpt": said(row)} for row in questions()], "Name that column"),
        ([{"id": f"other{n}", "prediction": "A"} for n in range(12)], r"\(other0, other1, other2\) do not match"),
        ([{"doc_id": n, "doc": {"id": f"r{n}"}, "resps": ["A"]} for n in range(12)], "do not match"),
        ([{"id": "q1", "prediction": own} for own in "AB"] + [{"id": "q2", "prediction": "A"}], "'q1' is used twice"),
        ([row | {"id": f"q{n + 1}", "prediction": "A"} for n, row in enumerate(questions())], "other questions"),
        ([{"id": f"q{n + 1}", "answer": "ABCD"[n % 4], "response": "A"} for n in range(12)], "other right answers"),
        ([{"prediction": "A"}] * 12, "needs a column of ids"),
    ],
)
def test_a_file_that_would_give_a_false_score_is_refused(saved, message):
    with pytest.raises(UserError, match=message):
        scored(saved)


def test_letters_are_not_read_where_the_source_has_no_order(tmp_path):
    data = VQAData(samples.write_visual7w(tmp_path / "v7w") or tmp_path / "v7w")
    ids = data.corpus.table.arrow["id"].to_pylist()
    assert scored(dict.fromkeys(ids, "A"), source=data).unread == len(ids)
    assert scored(dict.fromkeys(ids, "It is red."), source=data).scores.mean() == pytest.approx(0.25, abs=0.1)


def test_open_replies_are_matched_loosely():
    rows = [{"id": n, "question": "How many?", "answer": "2"} for n in range(5)]
    replies = scored(dict(enumerate(["Two.", "The answer is 2.", "3", "", "2 or 3"])), rows=rows)
    assert (replies.scores.tolist(), replies.unread) == ([1, 1, 0, 0, 0], 1)


def test_files_of_one_name_go_by_their_folders():
    assert list(name_files([Path("a/x/out.json"), Path("a/y/out.json")])) == ["x/out", "y/out"]


@samples.needs_real_data
@pytest.mark.parametrize("case", sorted(CASES.glob("pred_*")), ids=lambda case: case.name)
def test_the_sample_outputs_give_their_accuracy(case):
    corpus = VQAData(case / "bench.csv").corpus
    replies = ReplyFile.open(next((case / "model").iterdir())).score(corpus, np.arange(len(corpus.table)))
    assert replies.scores.mean() == read_json(CASES / "expected.json")[case.name]["model_accuracy"]


@samples.needs_real_data
def test_real_replies_are_read():
    corpus = VQAData(path := samples.REAL / "mmmu-pro-replies.jsonl").corpus
    replies = ReplyFile.open(path).score(corpus, np.arange(len(corpus.table)))
    assert 0.41 < replies.scores.mean() < 0.435
    assert replies.unread <= 10

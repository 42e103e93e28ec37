import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from lightning_vqa.metrics.accuracy import Accuracy
from lightning_vqa.metrics.answers import exact_score, loose_form, normalise, score_tied, vqa_score
from lightning_vqa.metrics.categories import categories_of
from lightning_vqa.metrics.results import write_results
from lightning_vqa.metrics.statistics import per_answer
from tests.support.samples import REAL, needs_real_data

words = st.sampled_from(["red", "blue", "green"])


@needs_real_data
def test_vqa_accuracy_matches_the_official_script():
    cases = [
        json.loads(line) for line in gzip.decompress((REAL / "vqa-accuracy-cases.jsonl.gz").read_bytes()).splitlines()
    ]
    assert [vqa_score(case["prediction"], case["answers"]) for case in cases] == pytest.approx(
        [c["score"] for c in cases]
    )
    forms = json.loads((REAL / "vqa-normalised-answers.json").read_text())
    assert {answer: normalise(answer) for answer in forms} == forms


@pytest.mark.parametrize(
    ("prediction", "answers", "score"),
    [
        *(("red", ["red"] * agreed + ["blue"] * (10 - agreed), s) for agreed, s in enumerate([0, 0.3, 0.6, 0.9, 1])),
        ("Two", ["2"] * 2 + ["two"] + ["3"] * 7, 0.9),
        ("none", ["0"] * 2 + ["1"] * 8, 0.6),
        ("eleven", ["11"] * 9 + ["12"], 0),
        ("the dog.", ["a dog"] + ["cat"] * 9, 0.3),
        ("t-shirt", ["t shirt"] * 2 + ["tshirt"] * 8, 0.6),
        ("1,000", ["1000"] * 3 + ["100"] * 7, 0.9),
        ("2.5", ["25"] * 9 + ["2.5"], 0.3),
        ("10:30", ["10 30"] * 8 + ["10:30"] * 2, 0.6),
        ("dont know", ["don't know"] * 4 + ["no"] * 6, 1),
        ("man's", ["mans"] * 9 + ["his"], 0),
        (" hot\tdog\n", ["hot dog"] * 10, 1),
        ("two", ["2"] * 10, 0),
    ],
)
def test_vqa_accuracy_of_worked_cases(prediction, answers, score):
    assert vqa_score(prediction, answers) == pytest.approx(score)


def test_loose_forms():
    same = [("Red.", "red"), ("two", "2"), ("The  dog", "dog"), ("A", "a"), ('"Twelve!" ', "12"), ("(a cat)", "cat")]
    assert [loose_form(answer) for answer, _ in same] == [form for _, form in same]
    apart = [
        "HER2+",
        "HER2-",
        "HER2",
        "1.5",
        "15",
        "-5",
        "5",
        ".5",
        "5%",
        "vitamin A",
        "vitamin",
        "?",
        "!",
        "none",
        "0",
    ]
    assert len(set(map(loose_form, apart))) == len(apart)


@given(st.text("aAnthe2wo.-?+ ", min_size=1).filter(lambda text: text.strip(".? ")))
def test_loose_form_ignores_case_spacing_and_a_full_stop(answer):
    assert loose_form(f" {answer.upper().replace(' ', '  ')}.") == loose_form(answer) != ""


def test_results_files(tmp_path):
    def written(results_format, **options):
        rows = [{"id": "7", "question": "What?", "prediction": "Red."}]
        write_results(tmp_path / "results.json", results_format, rows, **options)
        return json.loads((tmp_path / "results.json").read_text())

    assert written("aokvqa", choices=True) == {"7": {"multiple_choice": "Red."}}
    assert written("aokvqa", choices=False) == {"7": {"direct_answer": "Red."}}
    assert written("visual7w") == [{"qa_id": 7, "question": "What?", "candidates": [{"answer": "Red."}]}]
    assert written("vqa", also_ids=["6", "7"]) == [
        {"question_id": 7, "answer": "Red."},
        {"question_id": 6, "answer": ""},
    ]


def test_normal_forms():
    forms = {
        "Two.": "2",
        "t-shirt": "t shirt",
        "1,000 t-shirts": "1000 tshirts",
        "a - b-c": "bc",
        "dont": "don't",
        "2.5": "2.5",
    }
    assert {answer: normalise(answer) for answer in forms} == forms


@given(words, st.lists(words, min_size=10, max_size=10))
def test_vqa_accuracy_leaves_out_each_annotator(prediction, answers):
    left_out = [min(1, (answers[:one] + answers[one + 1 :]).count(prediction) / 3) for one in range(10)]
    assert vqa_score(prediction, answers) == pytest.approx(np.mean(left_out))


def test_unanimous_answers_are_compared_unnormalised():
    assert (vqa_score("Yes", ["yes"] * 10), vqa_score("Yes", ["yes"] * 9 + ["no"])) == (0, 1)


def test_exact_match_ignores_only_case_and_spacing():
    assert (exact_score(" Pleural  effusion", ["pleural effusion"]), exact_score("HER2+", ["HER2-"])) == (1, 0)


def test_ties_score_as_chance_and_no_prediction_as_wrong():
    metric = Accuracy(types=["what", "who", "why"])
    metric.update([score_tied("exact", tied, ["a"]) for tied in (["a", "b", "c", "d"], ["a"])], ["what", "who"])
    metric.update([score_tied("exact", [], ["a"])], ["who"])
    assert metric.compute() == pytest.approx({"accuracy": 1.25 / 3, "accuracy/what": 0.25, "accuracy/who": 0.5})


@given(st.lists(st.tuples(words, words), min_size=1))
def test_macro_f1_matches_scikit_learn(pairs):
    predictions, truths = zip(*pairs, strict=True)
    expected = f1_score(truths, predictions, labels=sorted(set(truths)), average="macro")
    assert per_answer([[answer] for answer in predictions], truths)[1] == pytest.approx(expected)


def test_categories():
    assert categories_of("What color is the car on the left?") == ["colour", "spatial"]
    assert categories_of("Why is he doing that?") == ["action", "causal"]

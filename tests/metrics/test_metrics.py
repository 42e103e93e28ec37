import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from lightning_vqa.metrics.accuracy import Accuracy
from lightning_vqa.metrics.answers import exact_score, normalise, vqa_score
from lightning_vqa.metrics.categories import categories_of
from lightning_vqa.metrics.statistics import interval, p_above_zero, per_answer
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
    metric.update([["a", "b", "c", "d"], "a"], [["a"], ["a"]], ["what", "who"])
    metric.update([[]], [["a"]], ["who"])
    assert metric.compute() == pytest.approx({"accuracy": 1.25 / 3, "accuracy/what": 0.25, "accuracy/who": 0.5})


@given(st.lists(st.tuples(words, words), min_size=1))
def test_macro_f1_matches_scikit_learn(pairs):
    predictions, truths = zip(*pairs, strict=True)
    expected = f1_score(truths, predictions, labels=sorted(set(truths)), average="macro")
    assert per_answer([[answer] for answer in predictions], truths)[1] == pytest.approx(expected)


def test_repeating_a_photos_questions_adds_no_certainty():
    scores, photos = (np.random.default_rng(0).random(400) < 0.5).astype(float), np.arange(400)
    low, high = interval(scores, photos)
    assert high - low == pytest.approx(2 * 1.96 * 0.025, rel=0.1)
    assert interval(scores.repeat(5), photos.repeat(5)) == pytest.approx((low, high))
    assert p_above_zero(scores.repeat(5) - 0.4, photos.repeat(5)) == pytest.approx(p_above_zero(scores - 0.4, photos))


def test_a_perfect_score_on_few_photos_is_still_uncertain():
    assert interval(np.ones(10), np.arange(10)) == pytest.approx((0.69, 1), abs=0.01)


def test_categories():
    assert categories_of("What color is the car on the left?") == ["colour", "spatial"]
    assert categories_of("Why is he doing that?") == ["action", "causal"]

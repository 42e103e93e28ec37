"""Whether an audit's conclusions are true of benchmarks whose shortcuts are known."""

import numpy as np
import pytest

from lightning_vqa import VQAData
from lightning_vqa.analysis.audit.guesses import guesses
from lightning_vqa.analysis.audit.probes import Probes
from lightning_vqa.analysis.audit.rounds import audit_rounds
from lightning_vqa.analysis.audit.subset import choose_subset
from lightning_vqa.analysis.audit.verdict import holm
from tests.support import samples
from tests.support.benchmarks import WORDS, audited, benchmark, evidence_of, without, written


def text_only(rows):
    """Each question in a group of its own, in folds."""
    return [row | {"group": row["id"]} for row in without(rows, "image", "split")]


@pytest.mark.parametrize(
    ("plant", "finder"), [("position",) * 2, ("longest",) * 2, ("frequency",) * 2, ("A", "ngrams"), ("A+Q", "ngrams")]
)
def test_a_planted_shortcut_is_found_without_a_network(plant, finder):
    evidence = evidence_of(text_only(benchmark(plant, count=120)))
    assert finder in evidence.shortcuts
    assert evidence.subset.kept.mean() < 0.2
    assert ("position" in evidence.shortcuts) == (plant == "position")


@pytest.mark.parametrize(("plant", "finders"), [("A+Q", ["ngrams", "A+Q"]), ("A+I", ["A+I"])])
def test_the_networks_find_what_their_inputs_give_away(photos, plant, finders):
    audit = audited(benchmark(plant), photos | {"epochs": 6})
    assert audit.shortcuts == finders
    assert audit.figures["chance"]["shortcut_free_questions"] < 24


def test_a_new_blind_model_is_at_chance_on_the_subset_which_keeps_the_clean_questions():
    rng, planted = np.random.default_rng(0), np.arange(1200) % 2 == 0
    rows = text_only(benchmark(count=len(planted)))
    for row in (row for row, has_cue in zip(rows, planted, strict=True) if has_cue):
        row["choices"][row["choices"].index(row["answer"])] = row["answer"] = f"z{rng.choice(WORDS)[1:]}"
    evidence, other_seed = evidence_of(rows), evidence_of(rows, seed=1)
    kept = evidence.subset.kept
    assert other_seed.scores("ngrams").mean() > 0.6
    assert other_seed.scores("ngrams")[kept].mean() == pytest.approx(0.25, abs=0.03)
    assert np.where(planted, 1, 0.25)[kept].mean() == pytest.approx(0.25, abs=0.03)  # A model that knows the cue.
    assert kept[~planted].mean() >= 0.85
    assert (kept == other_seed.subset.kept).mean() >= 0.95
    assert evidence.subset.scores[planted].min() > np.median(evidence.subset.scores[~planted])


def test_shortcuts_on_different_questions_all_come_level():
    rng, owner = np.random.default_rng(0), np.arange(4000) % 4

    def probe(knows):
        lucky = rng.random(len(owner)) < 0.25
        return guesses([""] * len(owner), 0, np.where(knows, 0.9, 0.24 + 0.04 * lucky), knows | lucky)[None]

    probes = {"first": probe(owner == 0), "second": probe((owner == 1) & (np.arange(4000) < 2000))}
    kept = choose_subset(probes, guesses([""] * len(owner), 0, 0.25, 0.25)[None]).kept
    assert [own["score"][0, kept].mean() for own in probes.values()] == pytest.approx([0.25, 0.25], abs=0.02)
    assert kept[owner > 1].mean() > 0.95


def test_a_yes_no_shortcut_of_ten_points_is_found_in_251_questions():
    rows = []
    for row in range(1251):
        organ, is_typical = row % 10, row % 50 < 30
        question = f"is the {WORDS[organ]} {WORDS[10 + row // 50 % 10]} here"
        answer = "yes" if (organ < 5) == (is_typical or (row < 1000 and row % 50 < 35)) else "no"
        split = "train" if row < 1000 else "test"
        rows.append({"group": row, "question": question, "choices": "yes|no", "answer": answer, "split": split})
    evidence = evidence_of(rows)
    assert evidence.scores("ngrams").mean() == pytest.approx(0.6, abs=0.01)
    assert evidence.shortcuts == ["ngrams"]


def rotated_copies(seed):
    originals = [row | {"question": f"What is in drawer {row['id']}?"} for row in benchmark(seed=seed, count=40)]
    return [
        row | {"choices": row["choices"][turn:] + row["choices"][:turn]}
        for turn in range(4)
        for row in without(originals, "id", "image", "split")
    ]


def thirty_groups_of_ten(seed):
    """Each group keeps one right answer, in one place."""
    firsts = without(benchmark(seed=seed, count=30), "id", "image", "split")
    return [row | {"group": group, "question": f"q{n} {group}"} for group, row in enumerate(firsts) for n in range(10)]


@pytest.mark.parametrize("make", [rotated_copies, thirty_groups_of_ten, lambda seed: text_only(benchmark(seed=seed))])
def test_clean_data_seldom_raises_an_alarm(make):
    found = [evidence_of(make(seed), seed) for seed in range(8)]
    assert sum(bool(evidence.shortcuts) for evidence in found) <= 1
    assert all(evidence.subset.kept.all() for evidence in found if not evidence.shortcuts)


def test_a_clean_result_says_what_it_could_have_found_by_its_groups():
    rows = thirty_groups_of_ten(0)
    in_groups = audited([row | {"split": "train" if row["group"] < 10 else "test"} for row in rows])
    assert in_groups.findings[0].startswith("No shortcut was found: on 200 questions in 20 groups")
    assert "points would be found four times in five" in in_groups.findings[1]
    assert in_groups.figures["longest"]["high"] - in_groups.figures["longest"]["low"] > 0.3
    assert evidence_of(rows).detectable > 2 * evidence_of(text_only(benchmark(count=300))).detectable


def test_holm_corrects_for_the_number_of_probes():
    assert holm({"a": 0.02, "b": 0.5, "c": 0.5}) == []
    assert holm({"a": 0.02, "b": 0.001, "c": 0.5}) == ["a", "b"]


def test_each_fold_fits_its_own_steps(monkeypatch):
    from lightning_vqa.encoders import words

    seen, train = [], words.trained_vectors
    monkeypatch.setattr(words, "trained_vectors", lambda texts, name: seen.append(texts) or train(texts, name))
    rows = [row | {"question": f"word{row['id']}"} for row in text_only(benchmark(count=20))]
    data = VQAData(written(rows), text_encoder="train")
    rounds = audit_rounds(data.corpus, 1, 0)
    Probes(data, rounds, 1, 0).run("A+Q", 0)
    for splits, texts in zip(rounds.repeats[0], seen, strict=True):
        assert {text[0] for text in texts if text[0] not in WORDS} == {f"word{row}" for row in splits["train"]}


def test_an_open_ended_benchmark_is_tested_against_the_commonest_answer(photos):
    rows = without(benchmark(), "choices")
    for row in rows:
        asked = {"what colour is it": samples.colour(row["id"] // 3), "how many are there": "2", "is it big": "no"}
        row["question"], row["answer"] = list(asked.items())[row["id"] % 3]
        row["answer"] = row["answer"].title() if row["id"] % 2 and row["answer"] == "no" else row["answer"]
    rows[1]["answer"] = rows[4]["answer"] = "no"
    audit = audited(rows, photos | {"epochs": 6})
    accuracies = {name: figures["accuracy"] for name, figures in audit.figures.items()}
    assert list(accuracies) == ["majority", "opening", "Q", "I", "Q+I"]
    assert audit.shortcuts == ["opening", "Q"]
    assert (accuracies["majority"], accuracies["opening"]) == pytest.approx((1 / 3, 3 / 4))
    assert accuracies["Q+I"] > 0.9
    assert not any(row["shortcut_free"] for row in audit.questions if row["answers"] == ["2"])


def test_the_commonest_answer_counts_every_spelling():
    answers = ["Yes", "yes", "YES", "no", "no"] * 12
    evidence = evidence_of([{"question": f"Is {n} so?", "answer": own} for n, own in enumerate(answers)])
    assert evidence.scores("majority").mean() == pytest.approx(0.6)


def test_a_language_model_is_asked_without_the_image(server, tmp_path):
    from tests.language import miniatures

    miniatures.publish_all(server, tmp_path)
    audit = audited(benchmark(count=36), language_model=miniatures.TEXT_ONLY)
    assert audit.figures["language_model"]["questions"] == 12
    assert audit.figures["language_model"]["shortcut"] is False
    assert "A larger one may know more" in " ".join(audit.findings)
    assert "`language_model`" not in " ".join(audit.findings)

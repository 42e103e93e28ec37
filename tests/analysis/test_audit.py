import csv
import json
from collections import Counter

import numpy as np
import pytest

from lightning_vqa.analysis.audit import holm, run_audit
from lightning_vqa.analysis.repair import _contains, deal_decoys
from lightning_vqa.data.module import VQAData
from lightning_vqa.sources import Table
from lightning_vqa.tables.writing import write_table
from tests.support import samples
from tests.support.commands import run
from tests.support.tiny_models import BACKBONE, BERT

WORDS = [f"{a}{b}" for a in "bcdfg" for b in ("a", "ee", "iii", "oooo")]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    samples.write_images(folder := tmp_path_factory.mktemp("photos"), range(120))
    return folder


def benchmark(plant=None, seed=0, split=True):
    """Choices and labels are random, but for the planted shortcut."""
    rng, rows = np.random.default_rng(seed), []
    for row in range(360):
        photo, choices, label, question = (
            row // 3,
            rng.choice(WORDS, 4, replace=False).tolist(),
            rng.integers(4),
            rng.choice(WORDS),
        )
        if plant == "position":
            label = 2
        elif plant == "longest":
            choices[label] += "x" * 5 + str(row)
        elif plant == "frequency":
            choices[label] = "yes"
        elif plant == "A":
            choices = [f"{'good' if place == label else 'poor'} {row}{word}" for place, word in enumerate(choices)]
        elif plant in ("A+Q", "A+I"):
            choices = rng.permutation(samples.COLOURS).tolist()
            label = choices.index(samples.colour(photo)) if plant == "A+I" else label
            question = f"is it {choices[label]}" if plant == "A+Q" else question
        fields = {
            "id": row,
            "image": f"images/{photo}.png",
            "question": question,
            "choices": choices,
            "answer": choices[label],
        }
        rows.append(fields | ({"split": "train" if photo < 80 else "test"} if split else {}))
    return rows


def audited(rows, photos, path, epochs=6):
    write_table(path, rows)
    return run_audit(VQAData(Table(image_folder=str(photos)), path, BACKBONE, "train"), epochs, hidden=64)


@pytest.mark.parametrize("plant", ["position", "longest", "frequency", "A", "A+Q", "A+I"])
def test_a_planted_shortcut_is_found(tmp_path, photos, plant):
    audit = audited(benchmark(plant), photos, tmp_path / "t.jsonl")
    assert plant in audit.shortcuts
    assert audit.shortcut_free.mean() < 0.2
    if plant in ("position", "A+Q", "A+I"):
        assert audit.shortcuts == [plant]


def test_clean_data_seldom_raises_an_alarm(tmp_path, photos):
    audits = [audited(benchmark(seed=seed), photos, tmp_path / f"{seed}.jsonl", epochs=1) for seed in range(50)]
    assert sum(bool(audit.shortcuts) for audit in audits) <= 5
    assert all(audit.shortcut_free.all() for audit in audits if not audit.shortcuts)


def test_holm_corrects_for_the_number_of_probes():
    assert holm({"a": 0.02, "b": 0.5, "c": 0.5}, 0.05) == []
    assert holm({"a": 0.02, "b": 0.001, "c": 0.5}, 0.05) == ["a", "b"]


def test_one_table_with_no_images_is_cross_validated_blind_and_another_model_scored(tmp_path, capsys):
    rows = [
        row | {"group": row.pop("image"), "id": number}
        for number, row in enumerate(benchmark("position", split=False)[:120] + benchmark(split=False)[120:])
    ]
    write_table(tmp_path / "t.jsonl", rows)
    as_saved = int, float  # pandas makes floats of a column of whole numbers that has a gap.
    write_table(tmp_path / "theirs.csv", [{"id": as_saved[n % 2](n), "prediction": "C"} for n in range(1, len(rows))])
    data = ["--config", "conf/data/table.yaml", "--data.root", "t.jsonl", "--data.text_encoder", "train"]
    run("audit", *data, "--epochs", 1, "--predictions", "theirs.csv", "--out", "audit")
    figures = json.loads((tmp_path / "audit/audit.json").read_text())
    assert list(figures) == ["chance", "frequency", "longest", "position", "A", "A+Q", "model"]
    assert (figures["A"]["questions"], figures["model"]["missing"], figures["model"]["shortcut_free_accuracy"]) == (
        360,
        1,
        0,
    )
    assert figures["model"]["accuracy"] == pytest.approx(figures["position"]["accuracy"] - 1 / 360)
    table = list(csv.DictReader((tmp_path / "audit/shortcuts.csv").read_text("utf-8-sig").splitlines()))
    assert [line["position"] == "True" for line in table] == [row["answer"] == row["choices"][2] for row in rows]
    assert "large language model" in capsys.readouterr().out


def test_decoys_are_balanced_and_never_paraphrases():
    rng = np.random.default_rng(0)
    meanings, photos = np.arange(60) % 10, np.arange(60) // 3
    paraphrases = meanings[:, None] == meanings
    decoys = deal_decoys(rng.random((60, 60)), paraphrases, np.zeros((60, 60), bool), photos, np.full(60, 3))
    assert set(Counter(donor for donors in decoys for donor in donors).values()) == {3}
    assert all(len(set(meanings[[taker, *donors]])) == 4 for taker, donors in enumerate(decoys))
    assert all(photos[donors[0]] == photos[taker] for taker, donors in enumerate(decoys))


def test_an_answer_that_contains_another_is_its_paraphrase():
    assert _contains(["A man.", "The tall man.", "A woman."])[0].tolist() == [True, True, False]


def test_repair_removes_a_shortcut_within_each_split(tmp_path, photos, monkeypatch):
    monkeypatch.setattr(
        "lightning_vqa.analysis.repair.PARAPHRASE_COSINE", 0.9999
    )  # The tiny encoder knows no meanings.
    rows = [row | {"answer": f"{row['answer']}{row['split']}"} for row in benchmark()]
    write_table(tmp_path / "t.jsonl", [row | {"choices": [row["answer"], "x", "y", "z"]} for row in rows])
    data = ["--config", "conf/data/table.yaml", "--data.root", "t.jsonl", "--data.source.image_folder", photos]
    encoders = ["--data.image_encoder", BACKBONE, "--data.text_encoder", "train", "--meaning_encoder", BERT]
    run("audit", *data, *encoders, "--epochs", 2, "--repair", "--out", "audit")
    before, after = (json.loads((tmp_path / f"audit/{name}audit.json").read_text()) for name in ("", "repaired-audit/"))
    assert (before["position"]["shortcut"], after["position"]["shortcut"], after["A"]["shortcut"]) == (
        True,
        False,
        False,
    )
    assert "A+I" in after
    for row in map(json.loads, (tmp_path / "audit/repaired/questions.jsonl").read_text().splitlines()):
        assert row["answer"] == rows[int(row["id"])]["answer"]
        assert len({choice for choice in row["choices"] if choice.endswith(row["split"])}) == 4

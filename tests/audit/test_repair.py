import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from lightning_vqa import UserError
from lightning_vqa.analysis.audit.repair import _contains, deal_decoys
from lightning_vqa.files import read_json
from tests.support.benchmarks import audited, benchmark, without, written
from tests.support.commands import run
from tests.support.tiny_models import BACKBONE, BERT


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


def test_the_released_command_repairs_a_shortcut_within_each_split(photos, monkeypatch):
    monkeypatch.setattr(
        "lightning_vqa.analysis.audit.repair.PARAPHRASE_COSINE", 0.9999
    )  # This encoder knows no meanings.
    rows = [row | {"answer": f"{row['answer']}{row['split']}"} for row in benchmark(count=180)]
    table = written([row | {"choices": [row["answer"], "x", "y", "z"]} for row in rows])
    data = ["--config", "conf/data/table.yaml", "--data.root", table, "--data.source.image_folder", *photos.values()]
    encoders = ["--data.image_encoder", BACKBONE, "--data.text_encoder", "train", "--meaning_encoder", BERT]
    run("audit", *data, *encoders, "--epochs", 1, "--repeats", 1, "--check_labels=false", "--repair", "--out", "audit")
    before, after = read_json(Path("audit/audit.json")), read_json(Path("audit/repaired-audit/audit.json"))
    assert before["position"]["shortcut"] and before["ngrams"]["shortcut"]
    assert not any(figures.get("shortcut") for figures in after.values())
    assert "A+I" in after
    for row in map(json.loads, Path("audit/repaired/questions.jsonl").read_text().splitlines()):
        assert row["answer"] == rows[int(row["id"])]["answer"]
        assert len({choice for choice in row["choices"] if choice.endswith(row["split"])}) == 4


def test_open_ended_questions_have_no_decoys_to_repair():
    with pytest.raises(UserError, match="open-ended"):
        audited(without(benchmark(count=30), "choices"), repair=True)
    assert not Path("runs").exists()

import io
import logging
import os
import random
import re
import signal
import sys
import warnings
from types import ModuleType

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping
from PIL import Image

import lightning_vqa
from lightning_vqa import UserError
from lightning_vqa.sources import Source
from tests.support import samples
from tests.support.commands import PROJECT, QUICK, metrics_of, predictions_of
from tests.support.tiny_models import BACKBONE, BERT


def rows_with(image):
    return [row | {"image": image(number // 2)} for number, row in enumerate(samples.table_rows(range(60)))]


def as_pil(photo):
    return Image.open(io.BytesIO(samples.picture(photo)))


def test_the_examples_of_the_manual_run_as_written(tmp_path, monkeypatch):
    samples.write_images(tmp_path / "my-data", range(40))
    samples.write_csv(tmp_path / "my-data/questions.csv", samples.table_rows(range(40)))
    monkeypatch.setattr(Source, "image_encoder", BACKBONE)
    monkeypatch.setattr(Source, "text_encoder", BERT)
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setitem(sys.modules, "notebook_cells", notebook := ModuleType("notebook_cells"))
    for example in re.findall(r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.DOTALL):
        exec(example, vars(notebook))
    assert notebook.first.metrics["test/questions"] == 80
    assert notebook.metrics["test/accuracy"] == metrics_of(next(tmp_path.glob("runs/*lstm")))["test/accuracy"]
    assert notebook.model.answer(samples.picture(0), "Color?", samples.COLOURS)[0]["answer"] in samples.COLOURS
    with pytest.raises(UserError, match=r"no code is ever run.*`network=Product`"):
        lightning_vqa.from_pretrained("runs/product")


@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.DataFrame(rows_with(samples.picture)),
        lambda: datasets.Dataset.from_list(rows_with(as_pil)),
        lambda: datasets.DatasetDict(
            train=datasets.Dataset.from_list(rows_with(as_pil)[:100]),
            test=datasets.Dataset.from_list(rows_with(as_pil)[100:]),
        ),
    ],
    ids=["bytes", "Dataset", "DatasetDict"],
)
def test_data_in_memory_trains(make):
    model = lightning_vqa.train(make(), "bilinear", QUICK | {"model.learning_rate": 0.05, "trainer.max_epochs": 6})
    assert model.metrics["test/accuracy"] == 1
    assert model.answer(as_pil(102), "Color?", samples.COLOURS)[0]["answer"] == "blue"


def test_a_call_leaves_the_process_as_it_found_it(tables):
    def state():
        levels = [logging.getLogger(name).level for name in ("", "lightning.pytorch.utilities.rank_zero")]
        seeds = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        switches = torch.get_deterministic_debug_mode(), torch.get_num_threads(), torch.is_grad_enabled()
        return dict(os.environ), levels, seeds, switches, list(warnings.filters), signal.getsignal(signal.SIGTERM)

    options = QUICK | {"trainer.deterministic": True, "wandb": True}
    lightning_vqa.train(tables, "lstm", options)  # The libraries' own imports set things too.
    before = state()
    lightning_vqa.evaluate(lightning_vqa.train(tables, "lstm", options | {"seed_everything": 7}))
    assert state() == before


def test_a_callback_object_is_the_one_that_runs(tables):
    stopping = EarlyStopping("val/accuracy", mode="max", patience=1)
    lightning_vqa.train(tables, "linear", QUICK | {"trainer.callbacks": [stopping], "trainer.max_epochs": 30})
    assert 0 < stopping.stopped_epoch < 29


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("nothing", {}, "no config file nothing"),
        ("mlp", {"trainer.epochs": 1}, "trainer.epochs"),
        ("mlp", {"model.network.inputs": "B"}, "inputs"),
        ("mlp", {"folds": 1}, "`folds` at least 2"),
    ],
)
def test_errors_name_python_arguments(tables, recipe, options, message):
    with pytest.raises(UserError, match=message) as failure:
        lightning_vqa.train(tables, recipe, QUICK | options)
    assert " --" not in str(failure.value)


def test_folds_predict_each_question_once_with_their_own_vocabularies(tmp_path):
    rows = [
        {"question": f"q{n % 2}", "answer": f"only {n // 2}", "site": "ab"[n % 2], "group": n // 2} for n in range(60)
    ]
    options = QUICK | {"model.network.inputs": "Q", "data.source.columns.by": ["site"]}
    model = lightning_vqa.train(samples.write_csv(tmp_path / "t.csv", rows), "lstm", options, folds=3)
    found = predictions_of(model.run)
    assert len({row["id"] for row in found}) == len(found) == model.metrics["test/questions"] == 60
    assert model.metrics["test/answerable_share"] == 0  # Each answer belongs to one group, and so to one fold.
    assert model.metrics["test/by/site/a/questions"] == 30
    assert [(len(row["top"]), row["right_probability"]) for row in found] == [(3, 0)] * 60


def test_seeds_give_a_spread_and_compare_tests_the_difference(tables):
    options = QUICK | {"model.learning_rate": 0.05, "trainer.max_epochs": 6}
    seeing = lightning_vqa.train(tables, "bilinear", options, seeds=2, out="seeing")
    for seed in (0, 1):
        blind = options | {"model.network.inputs": "A+Q", "seed_everything": seed}
        lightning_vqa.train(tables, "bilinear", blind, out=f"blind/{seed}")
    assert (seeing.metrics["seeds"], seeing.metrics["test/accuracy"], seeing.metrics["test/accuracy_std"]) == (2, 1, 0)
    comparison = lightning_vqa.compare("blind", seeing)
    assert [(entry.name, len(entry.runs)) for entry in comparison.entries] == [("seeing", 2), ("blind/0", 2)]
    difference = comparison.differences["blind/0"]
    assert difference.low < difference.difference == -0.75 < difference.high
    assert "100.0 ± 0.0" in str(comparison)

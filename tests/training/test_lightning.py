"""The module and the DataModule in a plain Trainer, with none of this package's own training code."""

import csv
import json

import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger

from lightning_vqa import UserError, VQAData, VQAModule, from_pretrained
from lightning_vqa.networks import MLP, SentenceLSTM
from tests.support import samples
from tests.support.commands import fit, python
from tests.support.tiny_models import BACKBONE

pytestmark = pytest.mark.filterwarnings("ignore")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return Trainer(**{"max_epochs": 8, "accelerator": "cpu", "devices": 1} | quiet | options)


def scorer():
    return VQAModule(MLP(hidden=64, dropout=0.1), learning_rate=0.03)


@pytest.fixture
def data(tables):
    torch.manual_seed(0)
    return VQAData(tables, image_encoder=BACKBONE, text_encoder="train", batch_size=16, eval_batch_size=4)


@pytest.mark.parametrize("device", DEVICES)
def test_stock_callbacks_and_loggers_see_the_scores(data, tmp_path, device):
    module, checkpoint = scorer(), ModelCheckpoint(monitor="val/accuracy", mode="max")
    callbacks = [EarlyStopping("val/accuracy", mode="max", patience=4), checkpoint]
    fitted = trainer(callbacks=callbacks, logger=CSVLogger(tmp_path), max_epochs=30, accelerator=device)
    fitted.fit(module, datamodule=data)
    assert fitted.current_epoch < 30
    with (tmp_path / "lightning_logs/version_0/metrics.csv").open() as file:
        logged = list(csv.DictReader(file))
    assert max(float(row["val/accuracy"] or 0) for row in logged) == checkpoint.best_model_score == 1
    assert any(row["train/loss"] for row in logged)

    loaded = VQAModule.load_from_checkpoint(checkpoint.best_model_path, weights_only=True)
    assert trainer(accelerator=device).validate(loaded, datamodule=data)[0]["val/accuracy"] == 1
    loaded.save_pretrained("model", data)
    assert from_pretrained("model").answer(samples.picture(101), "Color?", samples.COLOURS)[0]["answer"] == "green"


def test_stock_callbacks_can_be_given_to_the_command(tables, tmp_path):
    stopping = {"class_path": "EarlyStopping", "init_args": {"monitor": "val/accuracy", "mode": "max", "patience": 1}}
    keeping = {"class_path": "ModelCheckpoint", "init_args": {"monitor": "val/accuracy", "mode": "max"}}
    logger = {"class_path": "CSVLogger", "init_args": {"save_dir": "logs"}}
    options = [f"--trainer.callbacks+={json.dumps(callback)}" for callback in (stopping, keeping)]
    options += ["--trainer.logger", json.dumps(logger), "--blind_baseline=true", "--cross_validate=null"]
    fit("mlp", tables, tmp_path / "run", *options, epochs=40)
    assert len(json.loads((tmp_path / "run/history.json").read_text())) < 40
    assert "val/accuracy" in next(tmp_path.glob("logs/**/metrics.csv")).read_text()
    assert len(list(tmp_path.glob("logs/**/*.ckpt"))) == 1


def test_validate_test_and_predict_take_loaders_and_limits(data):
    data.setup("fit")
    module = scorer()
    trainer(enable_checkpointing=False).fit(module, data.train_dataloader(), data.val_dataloader())
    assert trainer().test(module, dataloaders=data.test_dataloader())[0]["test/accuracy"] == 1
    assert trainer(limit_val_batches=1).validate(module, datamodule=data)[0]["val/accuracy"] == 1
    batches = trainer(limit_predict_batches=2).predict(module, datamodule=data)
    found = [prediction for batch in batches for prediction in batch]
    assert len(found) == 8
    assert [p.answer for p in found] == [samples.colour(p.row // 2) for p in found]
    assert module(next(iter(data.val_dataloader()))).logits.shape == (4, 4)


def test_torchs_seed_decides_the_weights(data):
    def weights(seed):
        torch.manual_seed(seed)
        trainer(max_epochs=1, enable_checkpointing=False).fit(module := scorer(), datamodule=data)
        return module.network.output.weight

    assert [torch.equal(weights(0), weights(seed)) for seed in (0, 1)] == [True, False]


def test_each_network_fits_its_own_vocabulary_on_one_datamodule(data):
    modules = [VQAModule(SentenceLSTM(answers=2, vocabulary=3)), scorer(), VQAModule(SentenceLSTM())]
    for module in modules:
        trainer(fast_dev_run=True).fit(module, datamodule=data)
    small, _, large = (module.trained.preprocessing for module in modules)
    assert (len(small.answers.entries), len(large.answers.entries)) == (2, 4)
    assert len(small.vocabulary) == 4 < len(large.vocabulary)


def test_a_module_that_has_met_no_data_says_so():
    with pytest.raises(UserError, match="not met any data"):
        scorer().save_pretrained("model")


def test_two_processes_score_each_question_once(tables, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import lightning as L
from lightning_vqa import VQAData, VQAModule
from lightning_vqa.networks import MLP

L.seed_everything(0)
data = VQAData({str(tables)!r}, image_encoder={BACKBONE!r}, text_encoder="train", batch_size=16, eval_batch_size=6)
module = VQAModule(MLP(hidden=64), learning_rate=0.002)
trainer = L.Trainer(max_epochs=1, accelerator="cpu", devices=2, strategy="ddp", enable_progress_bar=False)
trainer.fit(module, datamodule=data)
(scores,) = trainer.test(module, datamodule=data, verbose=False)
rows = [found.row for batch in trainer.predict(module, datamodule=data) for found in batch]
module.save_pretrained("model")
open(f"rank{{trainer.global_rank}}.json", "w").write(str([scores["test/accuracy"], rows]))
""")
    python("script.py")
    (first, own), (second, others) = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(2))
    alone = trainer().test(VQAModule.from_pretrained("model"), datamodule=VQAData(tables))[0]["test/accuracy"]
    assert 0 < first == second == pytest.approx(alone)
    assert sorted(own + others) == list(range(80, 96))

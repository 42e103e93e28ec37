"""Nothing that was finished is overwritten, and nothing that was released stops opening."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from lightning.pytorch import Callback

import lightning_vqa
from lightning_vqa import UserError, VQAModule
from tests.support import samples
from tests.support.commands import QUICK, metrics_of, run

RELEASED = Path(__file__).parent / "format_1"
NAMES = "finished", "interrupted", "anew"


def interrupt(monkeypatch, stop, after_epochs=1):
    step = VQAModule.training_step

    def stopping(self, *batch):
        if self.current_epoch >= after_epochs:
            stop()
        return step(self, *batch)

    monkeypatch.setattr(VQAModule, "training_step", stopping)


@pytest.fixture
def stopped_run(tables, tmp_path, monkeypatch):
    shutil.copytree(tables, "data")
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        interrupt(patch, lambda: os.kill(os.getpid(), signal.SIGTERM))
        lightning_vqa.train("data", "linear", QUICK | {"trainer.max_epochs": 3}, out="run")
    assert stop.value.code == 128 + signal.SIGTERM
    return tmp_path / "run"


def test_a_terminated_run_fails_and_resumes_only_as_it_began(stopped_run):
    for change in ({"model.learning_rate": 0.5}, {"data.image_scaling": "unit"}):
        with pytest.raises(UserError, match="has changed"):
            lightning_vqa.train(options=change, resume=stopped_run)
    assert not (stopped_run / "model").exists()
    assert lightning_vqa.train(resume=stopped_run).metrics["test/questions"] == 16


def test_changed_data_is_not_resumed(stopped_run):
    samples.write_csv(Path("data/train.csv"), samples.table_rows(range(30)))
    with pytest.raises(UserError, match="data has changed"):
        lightning_vqa.train(resume=stopped_run)


@pytest.mark.parametrize("deleted", [[], ["last.ckpt"], ["last.ckpt", "metrics.json"]])
def test_a_finished_model_is_never_resumed_over(mlp_run, tmp_path, deleted):
    shutil.copytree(mlp_run, "run")
    for name in deleted:
        (tmp_path / "run" / name).unlink()
    with pytest.raises(UserError, match="has finished"):
        lightning_vqa.train(resume="run")


def test_a_resume_that_a_config_file_names_is_checked_too(mlp_run, tables, tmp_path):
    (tmp_path / "r.yaml").write_text(f"resume: {shutil.copytree(mlp_run, tmp_path / 'run')}")
    with pytest.raises(UserError, match="has finished"):
        lightning_vqa.train(tables, ["mlp", "r.yaml"], QUICK)


def test_a_run_that_is_validated_in_folds_resumes_only_so_and_exactly(tables, tmp_path, monkeypatch):
    options = QUICK | {"cross_validate": True, "model.learning_rate": 0.01}
    lightning_vqa.train(tables, "lstm", options, out="whole")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        interrupt(patch, lambda: 1 / (not Path("run/last.ckpt").exists()))
        lightning_vqa.train(tables, "lstm", options, out="run")
    with pytest.raises(UserError, match="callbacks"):
        lightning_vqa.train(options={"trainer.callbacks": [Callback()]}, resume="run")
    lightning_vqa.train(resume="run")
    assert len({(tmp_path / name / "model/model.safetensors").read_bytes() for name in ("whole", "run")}) == 1


def test_seeds_and_folds_resume_to_the_same_scores(tables, monkeypatch):
    arguments, counts = (tables, "linear", QUICK), {"seeds": 2, "folds": 2}
    whole, steps = lightning_vqa.train(*arguments, **counts), iter(range(6))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        interrupt(patch, lambda: 1 / (next(steps, None) is not None))
        lightning_vqa.train(*arguments, **counts, out="run")
    resumed = lightning_vqa.train(resume="run")
    assert {
        name: value for name, value in whole.metrics.items() if "time/" not in name
    }.items() < resumed.metrics.items()


def test_saving_replaces_another_model_or_an_edited_card_only_when_asked(mlp_run, grounded_run, tmp_path):
    first, second = map(lightning_vqa.from_pretrained, (mlp_run, grounded_run))
    for _ in range(2):
        first.save_pretrained("saved")
    with pytest.raises(UserError, match="overwrite"):
        second.save_pretrained("saved")
    (tmp_path / "saved/README.md").write_text("My own words.")
    with pytest.raises(UserError, match=r"README\.md"):
        first.save_pretrained("saved")
    second.save_pretrained("saved", overwrite=True)
    assert lightning_vqa.from_pretrained("saved").settings == second.settings


def test_run_folders_of_format_1_are_scored_compared_resumed_and_trained_again(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    released = metrics_of(tmp_path / "finished")
    again = lightning_vqa.evaluate("finished")
    assert all(again[name] == released[name] for name in ("test/accuracy", "test/questions", "val/questions"))
    trained_on = 60 - released["test/questions"] - released["val/questions"]
    assert lightning_vqa.evaluate("finished", splits="all")["all/trained_questions"] == trained_on
    run("fit", "--resume", "interrupted")
    run("fit", "--config", "finished/config.yaml", "--out", "anew")
    whole, resumed, anew = (json.loads(Path(name, "history.json").read_text()) for name in NAMES)
    assert resumed[0] == whole[0]
    assert all(len(epochs) == 6 and epochs[-1]["train/loss"] < epochs[0]["train/loss"] for epochs in (resumed, anew))
    assert len(lightning_vqa.compare(".").entries) == 3


def test_a_released_model_loses_its_hashes_of_photos_and_groups(tmp_path):
    assert "witnesses" in (RELEASED / "finished/model/preprocessing.json").read_text()
    lightning_vqa.from_pretrained(RELEASED / "finished").save_pretrained("again")
    assert "witnesses" not in (tmp_path / "again/preprocessing.json").read_text()

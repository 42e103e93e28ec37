import json
import os
import shutil

import pytest
import torch
import yaml

from lightning_vqa import from_pretrained
from lightning_vqa.networks.scorers import MLPModule
from lightning_vqa.training import tracking, trainers
from lightning_vqa.training.module import VQAModule
from tests.support import samples
from tests.support.commands import fit, fit_arguments, metrics_of, predictions_of, run
from tests.support.tiny_models import BACKBONE, BERT


def weights(folder):
    return (folder / "model/model.safetensors").read_bytes()


def test_a_second_run_gets_its_own_folder_and_encodes_nothing(tables, tmp_path, encoded_images):
    for _ in range(2):
        run("fit", *fit_arguments("mlp", tables))
    first, second = (tmp_path / "runs").iterdir()
    assert len(encoded_images) == 48
    assert weights(first) == weights(second)
    with pytest.raises(SystemExit, match="not empty"):
        fit("mlp", tables, first)


@pytest.mark.parametrize("recipe", ["mlp", "lstm"])
def test_a_resumed_run_ends_with_the_same_weights_in_the_same_wandb_run(tables, tmp_path, monkeypatch, recipe):
    import wandb

    fit(recipe, tables, tmp_path / "whole", epochs=4)
    step = VQAModule.training_step
    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        crash.setattr(
            VQAModule, "training_step", lambda self, *batch: step(self, *batch) if self.global_step < 6 else 1 / 0
        )
        fit(recipe, tables, tmp_path / "broken", "--wandb", "true", epochs=4)
    wandb.teardown()
    assert torch.load(tmp_path / "broken/last.ckpt", weights_only=True)["global_step"] == 4
    with pytest.raises(SystemExit, match="has changed"):
        run("fit", "--resume", tmp_path / "broken", "--model.network.hidden", 7, "--wandb", "false")
    run("fit", "--resume", tmp_path / "broken")
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    assert (tmp_path / "broken/history.json").read_text() == (tmp_path / "whole/history.json").read_text()
    assert len({path.name for path in tmp_path.glob("broken/wandb/offline-run-*/*.wandb")}) == 1


def test_the_best_epoch_is_saved_and_patience_stops_the_run(tables, tmp_path, monkeypatch):
    def with_scores(name, scores, *options):
        scores = iter(scores)
        monkeypatch.setattr("lightning_vqa.training.module.Accuracy.compute", lambda _: {"accuracy": next(scores)})
        return fit("mlp", tables, tmp_path / name, "--model.schedule", "constant", *options)

    with_scores("short", [0.1, 0.9])
    assert (
        with_scores("long", [0.1, 0.9, 0.5, 0.5], "--trainer.max_epochs", 9, "--model.patience", 2)["best_epoch"] == 2
    )
    assert weights(tmp_path / "long") == weights(tmp_path / "short")


def test_a_constant_scorer_gets_chance_when_the_right_answer_is_always_first(tmp_path, monkeypatch):
    rows = [{"question": f"q{row}", "choices": "a|b|c|d", "answer": "a"} for row in range(300)]
    score = MLPModule.score
    monkeypatch.setattr(MLPModule, "score", lambda *arguments: 0 * score(*arguments))
    metrics = fit("mlp", samples.write_csv(tmp_path / "t.csv", rows), tmp_path / "run", "--model.network.inputs", "A+Q")
    assert metrics["test/accuracy"] == 0.25
    assert len({row["prediction"] for row in predictions_of(tmp_path / "run")}) == 4


def test_own_data_is_summarised_and_scored_beside_its_baselines(tables, tmp_path, capsys):
    root = shutil.copytree(tables, tmp_path / "data")
    shutil.copy(root / "images/0.png", root / "images/twin.png")
    extra = [{"image": "images/twin.png", "question": "Size?", "choices": "", "answer": "never seen"}]
    samples.write_csv(root / "test.csv", samples.table_rows(range(40, 48)) + extra)
    metrics = fit("lstm", root, tmp_path / "run", "--blind_baseline", "null", "--model.learning_rate", 0.01, epochs=10)
    assert metrics["test/accuracy_low"] < metrics["test/accuracy"] == 16 / 17
    assert (
        metrics["test/unseen_photo_accuracy"],
        metrics["test/majority_accuracy"],
        metrics["test/blind_accuracy"],
    ) == (1, 4 / 17, 4 / 17)
    assert json.loads((tmp_path / "run/per_answer.json").read_text())["test"]["never seen"] == {"count": 1, "recall": 0}
    assert "17 questions on 9 images; 1 of these images are also in train" in capsys.readouterr().out


def test_answers_that_vqa_would_merge_stay_apart(tmp_path):
    rows = [
        {"question": f"{word} case {n}", "answer": answer}
        for n in range(40)
        for word, answer in [("up", "HER2+"), ("down", "HER2-")]
    ]
    fit("lstm", samples.write_csv(tmp_path / "t.csv", rows), tmp_path / "run", "--model.network.inputs", "Q", epochs=8)
    assert [from_pretrained("run").answer(None, word)[0]["answer"] for word in ("up case", "down case")] == [
        "HER2+",
        "HER2-",
    ]


@pytest.mark.parametrize("recipe", ["mlp", "lstm"])
def test_an_unlabelled_test_split_gives_results_files_and_no_score(tmp_path, recipe):
    metrics = fit(recipe, samples.write_vqa(tmp_path / "vqa"), tmp_path / "run", data="vqa_v1")
    assert "val/accuracy/other" in metrics
    assert not [key for key in metrics if key.startswith("test")]
    for split, photos in {"test": range(32, 40), "test-dev": range(32, 35)}.items():
        results = json.loads((tmp_path / f"run/results/{split}.json").read_text())
        assert [(list(r), r["question_id"]) for r in results] == [(["question_id", "answer"], 10 * p) for p in photos]


def test_visual7w_results_are_in_the_toolkits_format(tmp_path):
    fit("bilinear", samples.write_visual7w(tmp_path / "v7w"), tmp_path / "run", data="visual7w")
    candidates = [{"answer": predictions_of(tmp_path / "run")[0]["prediction"]}]
    result = json.loads((tmp_path / "run/results/test.json").read_text())[0]
    assert result == {"qa_id": 64, "question": "What color is it?", "candidates": candidates}


def test_a_model_moves_to_another_data_set_and_learns_its_new_words(tables, tmp_path):
    vectors = samples.write_vectors(tmp_path / "v.bin")
    fit("bilinear", tables, tmp_path / "first", "--data.text_encoder", vectors, "--model.learning_rate", 0.05, epochs=8)
    target = ["--config", "conf/data/visual7w.yaml", "--data.root", samples.write_visual7w(tmp_path / "v7w")]
    run("evaluate", tmp_path / "first", *target, "--out", "moved")
    assert metrics_of(tmp_path / "moved")["test/accuracy"] == 1
    for option, encoder in {"image_encoder": f"{BACKBONE},size=24", "text_encoder": BERT}.items():
        with pytest.raises(SystemExit, match=f"The model's {option.replace('_', ' ')} is"):
            run("evaluate", tmp_path / "first", *target, f"--data.{option}", encoder)

    fit("lstm", tables, tmp_path / "open", "--model.learning_rate", 0.01, epochs=10)
    more = [row | {"question": "Which hue?", "choices": "", "answer": "mauve"} for row in samples.table_rows(range(40))]
    table = samples.write_csv(tmp_path / "more.csv", more + samples.table_rows(range(40)))
    options = ["--init", tmp_path / "open", "--data.source.image_folder", tables]
    kept = fit("lstm", table, tmp_path / "kept", *options, "--model.learning_rate", 0, epochs=1)
    assert kept.get("test/accuracy_with_trained", kept["test/accuracy"]) == 0.5
    assert (
        fit("lstm", table, tmp_path / "tuned", *options, "--model.learning_rate", 0.01, epochs=8)["test/accuracy"] == 1
    )


def test_scores_are_calibrated_on_validation(tmp_path):
    rows = [{"question": f"q{row}", "choices": "a|b", "answer": "ab"[row % 10 < 3]} for row in range(3000)]
    options = ["--model.network.inputs", "A", "--data.batch_size", 512, "--model.learning_rate", 0.003]
    metrics = fit("linear", samples.write_csv(tmp_path / "t.csv", rows), tmp_path / "run", *options, epochs=6)
    assert from_pretrained("run").answer(None, "q", ["a", "b"])[0]["score"] == pytest.approx(
        metrics["val/accuracy"], abs=0.01
    )


def test_nothing_of_the_users_reaches_wandb(tmp_path, monkeypatch):
    root, rows = tmp_path / "markerfolder", samples.table_rows(range(40))
    samples.write_images(root, range(40))
    samples.write_csv(
        root / "markertable.csv",
        [row | {"question": "markerword?", "choices": "markera|markerb", "answer": "markera"} for row in rows],
    )
    vectors = samples.write_vectors(root / "markervectors.bin")
    monkeypatch.chdir(root)
    monkeypatch.setattr("sys.argv", [str(root / "fit.py"), "--data.root", str(root)])
    fit("mlp", root, root / "markerrun", "--wandb", "true", "--data.text_encoder", vectors)
    files = {path: path.read_bytes() for path in (root / "markerrun/wandb").rglob("*") if path.is_file()}
    (record,) = (content for path, content in files.items() if path.suffix == ".wandb")
    assert all(
        key in record for key in (b"test/accuracy/other", b"time/train_seconds", b"learning_rate", b"train/loss")
    )
    assert not [
        path
        for path, content in files.items()
        if b"marker" in content or os.uname().nodename.encode() + b'"' in content
    ]


@pytest.mark.parametrize(
    ("login", "setting", "mode"),
    [(False, "", "offline"), (True, "", "online"), (True, "offline", "offline"), (True, "disabled", "disabled")],
)
def test_wandb_is_online_only_with_a_login_and_no_setting_against_it(
    tmp_path, monkeypatch, server, login, setting, mode
):
    import wandb

    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_BASE_URL", server.url)  # A self-hosted server.
    (tmp_path / "netrc").write_text(
        f"machine {server.url.removeprefix('http://')} login user password {'a' * 40}" * login
    )
    (tmp_path / "wandb").mkdir()
    (tmp_path / "wandb/settings").write_text(f"[default]\nmode = {setting}\n" if setting else "")
    try:
        assert tracking.chosen_mode() == mode
    finally:
        wandb.teardown()


def test_a_malformed_wandb_key_logs_offline(monkeypatch, server):
    import wandb

    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.setenv("WANDB_API_KEY", "too short")
    try:
        assert tracking.chosen_mode() == "offline"
    finally:
        wandb.teardown()


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16-mixed"), (False, "32-true")])
def test_a_cpu_gets_mixed_precision_only_with_native_bf16(monkeypatch, native, precision):
    monkeypatch.setattr("lightning_vqa.hardware._cpu_has_bf16", lambda: native)
    assert trainers.make_trainer(accelerator="cpu").precision == precision


def test_the_order_of_overlays_does_not_matter(tables, tmp_path):
    overlays = ["conf/bilinear.yaml", "conf/data/table.yaml", "conf/encoders/minilm.yaml"]
    for name, order in {"forward": overlays, "backward": overlays[::-1]}.items():
        configs = [f"--config={overlay}" for overlay in ["conf/data/easy_vqa.yaml", *order]]
        run("fit", *configs, *fit_arguments("bilinear", tables)[4:], "--out", name)
    forward, backward = (
        yaml.safe_load((tmp_path / name / "config.yaml").read_text()) for name in ("forward", "backward")
    )
    assert forward == backward

"""In the leak tests every answer is random, so the true accuracy is 25%."""

import re
import shutil

import numpy as np
import pytest

import lightning_vqa
from lightning_vqa import UserError, VQAData
from lightning_vqa.networks import MLP
from tests.support import pictures, samples
from tests.support.commands import QUICK, metrics_of, predictions_of
from tests.support.samples import COLOURS

MEMORISING = QUICK | {"model.learning_rate": 0.02, "trainer.max_epochs": 12, "model.network.hidden": 256}


def random_rows(folder, photos):
    """Each photo has a question of its own, whose answer can only be memorised."""
    for photo in photos:
        pictures.photo(photo).save(folder / f"{photo}.png")
    asked = {"choices": "|".join(COLOURS)}
    answers = np.random.default_rng(0).choice(COLOURS, 1000)
    return [asked | {"image": f"{p}.png", "question": f"What is w{p}?", "answer": answers[p]} for p in photos]


def split_names(data):
    return {row: name for name, rows in data.splits.rows.items() for row in rows.tolist()}


def test_resaved_and_resized_copies_stay_in_one_split(tmp_path):
    rows = []
    for photo, row in enumerate(random_rows(tmp_path, range(200))):
        pictures.photo(photo).save(tmp_path / f"{photo}a.jpg", quality=70)
        pictures.photo(photo).resize((100, 75)).save(tmp_path / f"{photo}b.jpg")
        rows += [row, row | {"image": f"{photo}a.jpg"}, row | {"image": f"{photo}b.jpg"}]
    data = VQAData(samples.write_csv(tmp_path / "t.csv", rows))
    split = split_names(data)
    assert all(split[row] == split[row + 1] == split[row + 2] for row in range(0, 600, 3))
    assert len(np.unique(data.corpus.photos)) == 200

    own = [row | {"split": "test" if row["image"].endswith("b.jpg") else "train"} for row in rows[:90]]
    model = lightning_vqa.train(samples.write_csv(tmp_path / "own.csv", own), "linear", QUICK)
    assert model.metrics["test/trained_questions"] + model.metrics["test/seen_photo_questions"] == 30
    assert "test questions share a photo with training" in (model.run / "model/README.md").read_text()


def test_a_patient_column_is_the_group_without_being_named(tmp_path):
    rows = [row | {"patient_id": n // 5, "ward": "x"} for n, row in enumerate(random_rows(tmp_path, range(200)))]
    data = VQAData(samples.write_csv(tmp_path / "t.csv", rows))
    split = split_names(data)
    assert all(split[row] == split[row - row % 5] for row in range(200))
    assert "patient_id" in data.describe()
    assert "ward" in data.describe()


def test_trained_rows_never_reach_a_headline_score(tmp_path, capsys):
    rows = random_rows(tmp_path, range(300))
    parent = lightning_vqa.train(samples.write_csv(tmp_path / "a.csv", rows[:120]), "mlp", MEMORISING, out="parent")
    held_out = parent.metrics["val/questions"] + parent.metrics["test/questions"]
    mixed = [row | {"split": "test" if number < 240 else "train"} for number, row in enumerate(rows)]
    child = lightning_vqa.train(samples.write_csv(tmp_path / "b.csv", mixed), options=QUICK, init="parent")
    for metrics in (child.metrics, lightning_vqa.evaluate(child), lightning_vqa.evaluate(parent, "b.csv")):
        assert metrics["test/trained_questions"] == 120 - held_out
        assert metrics["test/accuracy"] == pytest.approx(0.25, abs=0.1)
    assert metrics["test/accuracy_with_trained"] > metrics["test/accuracy"]

    parent.save_pretrained("bare")
    capsys.readouterr()
    lightning_vqa.evaluate("bare", "b.csv")
    assert "cannot know" in capsys.readouterr().out


def test_fine_tuning_is_validated_only_on_questions_that_are_new_to_the_model(tmp_path):
    rows, options = random_rows(tmp_path, range(80)), QUICK | {"cross_validate": True}
    parent = lightning_vqa.train(samples.write_csv(tmp_path / "a.csv", rows[:50]), "linear", options, out="parent")
    with pytest.raises(UserError, match="none is left to validate on"):
        lightning_vqa.train("a.csv", options=options, init="parent")
    child = lightning_vqa.train(samples.write_csv(tmp_path / "b.csv", rows), options=options, init="parent")
    assert child.metrics["val/questions"] == 80 - parent.metrics["val/questions"] - child.metrics["test/questions"]


def test_the_runs_own_path_is_read_with_the_runs_own_columns(tmp_path):
    rows = [row | {"site": n // 4} for n, row in enumerate(random_rows(tmp_path, range(120)))]
    options = QUICK | {"data.source.columns.group": "site"}
    model = lightning_vqa.train(samples.write_csv(tmp_path / "t.csv", rows), "linear", options)
    assert lightning_vqa.evaluate(model, "t.csv").items() <= model.metrics.items()


def test_a_holdout_that_shares_one_photo_is_scored_whole(tmp_path):
    rows = random_rows(tmp_path, range(80))
    model = lightning_vqa.train(samples.write_csv(tmp_path / "a.csv", rows[:40]), "linear", QUICK)
    seen = rows[int(predictions_of(model.run, "val")[0]["image"].removesuffix(".png"))] | {"question": "Another?"}
    metrics = lightning_vqa.evaluate(model, samples.write_csv(tmp_path / "b.csv", [*rows[40:], seen]))
    assert (metrics["all/questions"], metrics["all/seen_photo_questions"]) == (41, 1)


def test_tiny_data_gets_wide_intervals_and_modest_scores(tmp_path):
    model = lightning_vqa.train(
        samples.write_csv(tmp_path / "t.csv", random_rows(tmp_path, range(20))), "mlp", MEMORISING
    )
    assert model.metrics["test/accuracy_high"] - model.metrics["test/accuracy_low"] > 0.6
    scores = [model.answer(pictures.photo(photo), "What is it?", COLOURS)[0]["score"] for photo in range(500, 520)]
    assert np.mean(scores) < 0.6


def test_an_open_ended_model_never_rescales_choices_into_certainty(tables):
    model = lightning_vqa.train(tables, "lstm", QUICK | {"model.learning_rate": 0.01, "trainer.max_epochs": 10})
    asked = samples.picture(100), samples.QUESTIONS[0]
    blue, crimson = model.answer(*asked, ["crimson", "blue"])
    assert (blue["score"] < 0.3, blue["sayable"], crimson["score"], crimson["sayable"]) == (True, True, 0, False)
    assert [found["answer"] for found in model.answer(*asked, ["Red.", "blue", "red"])] == ["Red.", "blue"]


def test_choices_that_differ_in_case_are_scored_by_position(tmp_path):
    rows = [{"question": f"q{row}", "choices": "CO|Co", "answer": ["CO", "Co"][row % 2]} for row in range(400)]
    options = QUICK | {"model.network.inputs": "A"}
    model = lightning_vqa.train(samples.write_csv(tmp_path / "t.csv", rows), "linear", options)
    assert model.metrics["test/accuracy"] == pytest.approx(0.5, abs=0.2)


def test_the_majority_answer_merges_spellings(tmp_path):
    answers = ["Yes", "yes", "YES", "no", "no"]
    rows = [{"question": f"q{n}", "answer": answers[n % 5], "split": "test" if n < 10 else "train"} for n in range(200)]
    model = lightning_vqa.train(
        samples.write_csv(tmp_path / "t.csv", rows), "lstm", QUICK | {"model.network.inputs": "Q"}
    )
    assert model.metrics["test/majority_accuracy"] == 0.6


class IgnoresInputs(MLP):
    def without_image(self):
        return self


def test_a_network_that_ignores_inputs_is_blind_all_the_same_and_the_card_says_so(tables):
    options = QUICK | {"blind_baseline": True, "model.learning_rate": 0.03, "trainer.max_epochs": 8}
    model = lightning_vqa.train(tables, options=options, network=IgnoresInputs(hidden=64, dropout=0))
    assert (model.metrics["test/accuracy"], model.metrics["test/blind_accuracy"]) == (1, 0.25)
    assert "25.0%" in (model.run / "model/README.md").read_text()


def test_a_leftover_slurm_checkpoint_is_not_read(tables, tmp_path, monkeypatch):
    for seed in (0, 1):
        lightning_vqa.train(tables, "linear", QUICK | {"seed_everything": seed}, out=str(seed))
    shutil.copy("1/last.ckpt", "hpc_ckpt_1.ckpt")
    for name, value in {"NTASKS": "1", "JOB_NAME": "job", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    lightning_vqa.train(tables, "linear", QUICK, out="slurm")
    assert len({(tmp_path / name / "model/model.safetensors").read_bytes() for name in ("0", "slurm")}) == 1


def test_a_model_holds_nothing_of_ids_groups_or_photo_names(tmp_path):
    rows = [
        row | {"id": f"mrn-{n}", "patient_id": f"mrn-{n // 2}"}
        for n, row in enumerate(random_rows(tmp_path, range(40)))
    ]
    folder = lightning_vqa.train(samples.write_csv(tmp_path / "t.csv", rows), "linear", QUICK).run / "model"
    assert not [path for path in folder.iterdir() if re.search(rb"mrn-|\d\.png", path.read_bytes())]
    for name in ("config.json", "preprocessing.json"):
        text = re.sub(r"revision=\w+|\d\.\d+", "", (folder / name).read_text())
        assert not re.search("[0-9a-f]{12}", text)  # Nor a hash of one.


def test_little_data_is_validated_in_folds_and_then_trained_on_whole(tmp_path):
    rows = random_rows(tmp_path, range(100))
    options = MEMORISING | {"cross_validate": None, "trainer.max_epochs": 6}
    model = lightning_vqa.train(samples.write_csv(tmp_path / "t.csv", rows), "mlp", options)
    metrics = metrics_of(model.run)
    assert metrics["val/questions"] == 100 - metrics["test/questions"] == model.trained.shapes.training_questions
    assert metrics["val/accuracy"] == pytest.approx(0.25, abs=0.13)
    again = lightning_vqa.evaluate(model)
    assert (again["test/accuracy"], "val/accuracy" in again) == (metrics["test/accuracy"], False)


@pytest.mark.parametrize("cross_validate", [False, True])
def test_fine_tuning_that_does_not_help_changes_nothing(tables, tmp_path, cross_validate):
    options = QUICK | {"model.learning_rate": 0.05, "trainer.max_epochs": 6}
    first = lightning_vqa.train(tables, "bilinear", options, out="first")
    samples.write_images(tmp_path, range(100, 125))
    table = samples.write_csv(tmp_path / "new.csv", samples.table_rows(range(100, 125)))
    tuned = lightning_vqa.train(table, options=options | {"cross_validate": cross_validate}, init="first")
    assert (tuned.metrics["best_epoch"], tuned.metrics["test/initial_accuracy"]) == (0, 1)
    assert len({(model.run / "model/model.safetensors").read_bytes() for model in (first, tuned)}) == 1

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import lightning_vqa
from lightning_vqa import UserError, from_pretrained
from lightning_vqa.inference.abstention import Abstention, directions
from lightning_vqa.inference.recent import RecentImages
from lightning_vqa.training.abstention import with_levels
from tests.support import samples
from tests.support.commands import PROJECT, QUICK, run
from tests.support.samples import COLOURS, QUESTIONS

STRIPES = Image.fromarray(np.tile(np.uint8([[0, 0, 255, 255]]), (32, 8)))


@pytest.fixture
def model(mlp_run):
    return from_pretrained(mlp_run, device="cpu")


def reason(model, image, question=QUESTIONS[0]):
    (only,) = {found["abstain"] for found in model.answer(image, question, COLOURS)}
    return only


def test_new_photos_of_the_training_kind_are_answered(model):
    reasons = [reason(model, samples.picture(photo)) for photo in range(100, 160)]
    assert reasons.count(None) >= 54


def test_other_pictures_and_other_questions_are_unfamiliar(model):
    for picture in STRIPES, Image.new("RGB", (32, 32), "white"), Image.new("RGB", (32, 32), "black"):
        assert reason(model, picture) == "unfamiliar image"
    assert reason(model, samples.picture(0), "Is there a rib fracture?") == "unfamiliar question"
    assert reason(model, samples.picture(0), "WHICH colour do you see") is None


def calibrated_answers(seed, count):
    rng = np.random.default_rng(seed)
    confidences = rng.random(count)
    return confidences, (rng.random(count) < confidences).astype(float)


def test_a_target_set_on_some_answers_holds_on_others(model):
    confidences, scores = calibrated_answers(99, 100_000)
    reached = []
    for seed in range(10):
        trained = with_levels(model.trained, *calibrated_answers(seed, 500), np.arange(500), np.ones(500, bool))
        level = replace(trained.abstention, target_accuracy=0.8).level
        answered = confidences >= level.least_score
        assert level.share == pytest.approx(answered.mean(), abs=0.06)
        reached.append(scores[answered].mean())
    assert 0.8 <= np.mean(reached) < 0.85
    assert min(reached) > 0.77


def test_a_target_marks_low_scores_and_is_saved(model, tmp_path):
    trained = with_levels(model.trained, *calibrated_answers(0, 5000), np.arange(5000), np.ones(5000, bool))
    model, photo, neither = type(model)(trained, "cpu"), samples.picture(0), ["ten", "dog", "gray", "10", "25", "7"]
    score = model.answer(photo, QUESTIONS[0], neither)[0]["score"]
    assert model.answer(photo, QUESTIONS[0], neither)[0]["abstain"] is None
    assert model.set_target_accuracy(0.7).least_score > score
    model.save_pretrained(tmp_path / "aimed")
    for own in model, from_pretrained(tmp_path / "aimed"):
        assert own.answer(photo, QUESTIONS[0], neither)[0]["abstain"] == "unsure"
        assert reason(own, photo) is None
    for target, message in (0.9999, "highest `target_accuracy` is 0.9"), (90, "between 0 and 1"):
        with pytest.raises(UserError, match=message):
            model.set_target_accuracy(target)
    assert model.trained.abstention.target_accuracy == 0.7


def test_predict_tells_the_share_answered_beside_its_json(mlp_run, tables, capsys):
    asked = "--image", tables / "images/0.png", "--question", "Who won the cup?", "--choices", *COLOURS
    run("predict", mlp_run, *asked, "--target_accuracy", 0.7)
    printed = capsys.readouterr()
    assert json.loads(printed.out)[0]["abstain"] == "unfamiliar question"
    assert "% of the questions were still answered, with accuracy 100.0%" in printed.err


def test_a_released_model_has_no_target():
    model = from_pretrained(PROJECT / "tests/hub/format_1/mlp")
    assert vars(model.trained.abstention) == vars(Abstention())
    with pytest.raises(UserError, match="Train it again"):
        model.set_target_accuracy(0.5)


def test_nothing_of_one_photo_is_saved_and_folds_set_the_levels(tmp_path):
    samples.write_images(tmp_path, range(40))
    STRIPES.save(tmp_path / "images/0.png")
    rows = samples.table_rows(range(40))
    for row in rows[:2]:
        row["question"] = "What color is the scan of Zebediah?"
    options = QUICK | {"cross_validate": True, "trainer.max_epochs": 1, "model.network.inputs": "A+Q+I"}
    table = samples.write_csv(tmp_path / "t.csv", [row | {"split": "train"} for row in rows])
    model = lightning_vqa.train(table, recipe="linear", options=options)
    summaries = json.loads((model.run / "model/preprocessing.json").read_text())["abstention"]
    assert "color" in summaries["question_words"]
    assert "zebediah" not in json.dumps(summaries).lower()
    assert sorted(summaries["common_questions"]) == sorted(QUESTIONS)
    assert model.set_target_accuracy(0.01).accuracy == pytest.approx(model.metrics["val/accuracy"], abs=0.05)

    saved = load_file(model.run / "model/preprocessing.safetensors")
    images, _ = RecentImages(model.trained.preprocessing, torch.device("cpu")).features([STRIPES])
    odd = directions(images.features["pooled"].rows)[0] - saved["region.0.centre"]
    assert (saved["region.0.axes"] @ odd).norm() < 0.9 * odd.norm()


def test_fine_tuning_keeps_what_was_familiar(mlp_run, tmp_path):
    (tmp_path / "images").mkdir()
    rng, rows = np.random.default_rng(0), samples.table_rows(range(40))
    noise = [Image.fromarray(rng.integers(0, 256, (32, 32), np.uint8)) for _ in range(40)]
    for photo, picture in enumerate(noise):
        picture.save(tmp_path / f"images/{photo}.png")
    table = samples.write_csv(tmp_path / "t.csv", [row | {"question": "Name the shade"} for row in rows])
    module = lightning_vqa.VQAModule.from_pretrained(mlp_run)
    assert reason(module.to_model(), noise[1]) == "unfamiliar image"
    module.build(lightning_vqa.VQAData(table))
    tuned = module.to_model()
    assert reason(tuned, noise[1], "Name the shade") is reason(tuned, samples.picture(1)) is None

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

from lightning_vqa import from_pretrained
from lightning_vqa.errors import UserError
from tests.support import samples
from tests.support.commands import PROJECT, fit, metrics_of, predictions_of, python
from tests.support.samples import COLOURS

QUESTION = samples.QUESTIONS[0]


@pytest.fixture
def model(mlp_run):
    return from_pretrained(mlp_run / "model", device="cpu")


def test_a_path_bytes_and_a_pil_image_get_the_same_ranked_answers(model, tables):
    path = tables / "images/41.png"
    answers = model.answer(path, QUESTION, COLOURS)
    assert (answers[0]["answer"], set(answers[0])) == ("green", {"answer", "score", "abstain"})
    assert [a["score"] for a in answers] == sorted((a["score"] for a in answers), reverse=True)
    assert sum(a["score"] for a in answers) == pytest.approx(1)
    assert all(
        model.answer(image, QUESTION, COLOURS) == answers for image in (str(path), path.read_bytes(), Image.open(path))
    )


def test_a_batch_keeps_its_order_and_its_varying_choices(model):
    photos = [3, 0, 3, 1] * 70
    choices = [COLOURS if row % 2 else [samples.colour(photo), "blue"] for row, photo in enumerate(photos)]
    answers = model.answer_batch([samples.picture(photo) for photo in photos], [QUESTION] * 280, choices)
    assert [(found[0]["answer"], len(found)) for found in answers] == [
        ("yellow", 2),
        ("red", 4),
        ("yellow", 2),
        ("green", 4),
    ] * 70


def test_a_photo_is_encoded_once_until_it_changes(model, tmp_path, encoded_images):
    for photo in (0, 0, 2):
        (tmp_path / "photo.jpg").write_bytes(samples.picture(photo))  # A PNG named .jpg.
        assert model.answer("photo.jpg", QUESTION, COLOURS)[0]["answer"] == samples.colour(photo)
    assert len(encoded_images) == 2


def test_words_that_no_split_holds_are_scored_by_their_vectors(model):
    scores = {
        a["answer"]: a["score"] for a in model.answer(samples.picture(0), QUESTION, ["blue", "crimson", "10", "25"])
    }
    assert max(scores, key=scores.get) == "crimson"
    assert scores["10"] != scores["25"]


@pytest.mark.parametrize(
    "question", ["Quelle est la couleur ?", "这是什么颜色", "zzz qqq", "?", "a " * 4000], ids=lambda q: q[:9]
)
def test_unusual_questions_get_finite_scores(model, question):
    assert np.isfinite([answer["score"] for answer in model.answer(samples.picture(0), question, COLOURS)]).all()


@pytest.mark.parametrize(
    ("image", "question", "choices", "message"),
    [
        ("gone.jpg", QUESTION, COLOURS, r"gone\.jpg"),
        (b"text", QUESTION, COLOURS, "convert"),
        (io.StringIO(), QUESTION, COLOURS, "path, bytes, a PIL image"),
        (None, QUESTION, COLOURS, "needs an image"),
        (b"", " ", COLOURS, "empty"),
        (b"", "word " * 10_000, COLOURS, "limit"),
        (b"", QUESTION, None, "give it choices"),
        (b"", QUESTION, "red, blue", "list"),
        (b"", QUESTION, ["a"] * 101, "limit"),
    ],
    ids=lambda value: str(value)[:9],
)
def test_bad_input_is_a_clear_error(model, image, question, choices, message):
    with pytest.raises(UserError, match=message):
        model.answer(image, question, choices)


def test_a_new_process_gives_the_logged_scores_without_the_training_libraries(mlp_run, tables):
    rows = predictions_of(mlp_run)
    script = f"""
import json, sys, lightning_vqa
model = lightning_vqa.from_pretrained({str(mlp_run)!r})
assert "wandb" not in sys.modules  # timm imports it later, for itself.
best = [model.answer({str(tables)!r} + "/" + row["image"], row["question"], row["choices"])[0] for row in {rows!r}]
assert not {{"lightning", "datasets", "gensim", "torchmetrics"}} & set(sys.modules)
print(json.dumps(best))
"""
    best = json.loads(python("-c", script).splitlines()[-1])
    logged = [(row["prediction"], pytest.approx(row["confidence"], abs=1e-3)) for row in rows]
    assert [(found["answer"], found["score"]) for found in best] == logged
    assert (
        metrics_of(mlp_run)["test/accuracy"]
        == np.mean([[b["answer"]] == r["answers"] for b, r in zip(best, rows, strict=True)])
        == 1
    )


def test_a_grounded_model_says_where_it_looked(grounded_run):
    attention = np.array(from_pretrained(grounded_run).answer(samples.picture(0), QUESTION, COLOURS)[0]["attention"])
    assert (attention.shape, attention.sum()) == ((4, 4), pytest.approx(1))


def test_the_decoder_writes_several_words_and_can_rank_choices(tmp_path):
    samples.write_images(tmp_path, range(40))
    samples.write_csv(
        tmp_path / "t.csv",
        [row | {"answer": f"very {row['answer']} paint", "choices": ""} for row in samples.table_rows(range(40))],
    )
    fit(
        "lstm",
        tmp_path / "t.csv",
        tmp_path / "run",
        "--model.network.head",
        "decoder",
        "--model.learning_rate",
        0.01,
        epochs=15,
    )
    model = from_pretrained(tmp_path / "run")
    assert model.answer(samples.picture(102), QUESTION)[0]["answer"] == "very blue paint"
    found = model.answer(samples.picture(102), QUESTION, ["soup", "paint very", "Very blue paint."])
    assert [(a["answer"], a["sayable"]) for a in found] == [
        ("Very blue paint.", True),
        ("paint very", True),  # No beam holds it.
        ("soup", False),
    ]
    assert 1 > found[0]["score"] > found[1]["score"] > found[2]["score"] == 0


@pytest.mark.parametrize("name", ["model.safetensors", "preprocessing.safetensors"])
def test_a_missing_tensor_is_an_error(mlp_run, tmp_path, name):
    folder = shutil.copytree(mlp_run / "model", tmp_path / "model")
    save_file(dict(list(load_file(mlp_run / "model" / name).items())[1:]), folder / name)
    with pytest.raises(UserError, match="incomplete or damaged"):
        from_pretrained(folder)


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "newer"), ({"network": "os.system"}, "not part of")]
)
def test_a_config_that_this_release_cannot_honour_is_refused(mlp_run, tmp_path, change, message):
    config = shutil.copytree(mlp_run / "model", tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(UserError, match=message):
        from_pretrained(config.parent)


def test_a_failed_save_leaves_the_earlier_model_whole(model, grounded_run, tmp_path, monkeypatch):
    model.save_pretrained("saved")
    before, write = {path: path.read_bytes() for path in (tmp_path / "saved").iterdir()}, type(tmp_path).write_bytes
    monkeypatch.setattr(
        type(tmp_path), "write_bytes", lambda path, data: 1 / 0 if "README" in path.name else write(path, data)
    )
    with pytest.raises(ZeroDivisionError):
        from_pretrained(grounded_run).save_pretrained("saved", overwrite=True)
    assert {path: path.read_bytes() for path in (tmp_path / "saved").iterdir()} == before


def test_saving_never_overwrites_other_files(model, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UserError, match="overwrite"):
        model.save_pretrained(tmp_path)


@pytest.mark.parametrize("folder", sorted((PROJECT / "tests/hub").glob("format_*/*")), ids=lambda path: path.name)
def test_models_saved_in_released_formats_give_their_scores(folder):
    asked = json.loads((folder / "expected.json").read_text())
    answers = from_pretrained(folder).answer(None, asked["question"], asked["choices"])
    assert answers == [a | {"score": pytest.approx(a["score"], abs=1e-4), "abstain": None} for a in asked["answers"]]


@pytest.mark.gpu
def test_an_lstm_trains_on_cuda_and_is_saved_from_there(tables, tmp_path):
    fit("lstm", tables, tmp_path / "run", "--trainer.accelerator", "cuda", epochs=10)
    on_gpu = from_pretrained(tmp_path / "run", device="cuda")
    on_gpu.save_pretrained("again")
    best = [m.answer(samples.picture(0), QUESTION)[0] for m in (on_gpu, from_pretrained("again", device="cpu"))]
    assert best[0] == best[1] | {"score": pytest.approx(best[1]["score"], abs=0.02)}

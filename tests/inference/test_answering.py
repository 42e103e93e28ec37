import io
import json
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

from lightning_vqa import UserError, from_pretrained
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.files import read_json, write_json
from lightning_vqa.tables.opening import open_sheet
from tests.support import samples
from tests.support.commands import run
from tests.support.samples import COLOURS, QUESTIONS

PICTURE = Image.open(io.BytesIO(samples.picture(2)))


@pytest.fixture(scope="module")
def model(open_run):
    return from_pretrained(open_run, device="cpu")


def records(path):
    return [record for _, record in open_sheet(path, "question").read([])]


def test_a_model_is_called_as_a_pipeline_is(model):
    asked = {"image": PICTURE, "question": QUESTIONS[0]}
    expected = model.answer(**asked, top_k=2)
    assert (len(expected), expected[0]["answer"]) == (2, "blue")
    assert model(**asked, top_k=2) == model(PICTURE, QUESTIONS[0], top_k=2) == model(asked, top_k=2) == expected
    assert model([asked], top_k=2) == [expected]
    crossed = model(image=[PICTURE, samples.picture(0)], question=QUESTIONS, top_k=1)
    assert [best["answer"] for (best,) in crossed] == ["blue", "blue", "red", "red"]
    with pytest.raises(TypeError, match="topk"):
        model(**asked, topk=1)


def test_arrays_are_read_as_the_picture_that_they_hold(model):
    pixels, grey = np.asarray(PICTURE), PICTURE.convert("L")
    for array in pixels, pixels / 255, pixels.astype(int), pixels.transpose(2, 0, 1), np.array(PICTURE.convert("RGBA")):
        assert model(array, QUESTIONS[0]) == model(PICTURE, QUESTIONS[0])
    assert model(np.asarray(grey)[..., None], QUESTIONS[0]) == model(grey, QUESTIONS[0])
    scan = np.asarray(grey).astype(np.uint16) * 40
    assert model(scan, QUESTIONS[0]) == model(Image.fromarray(scan), QUESTIONS[0])
    for array in pixels / 255 - 0.5, pixels.ravel(), pixels[:0], np.stack([pixels] * 2):
        with pytest.raises(UserError, match="array"):
            model(array, QUESTIONS[0])


def test_a_model_that_has_answered_can_be_pickled(grounded_run):
    model = from_pretrained(grounded_run, device="cpu")
    expected = model.answer(PICTURE, QUESTIONS[0], COLOURS)
    assert pickle.loads(pickle.dumps(model)).answer(PICTURE, QUESTIONS[0], COLOURS) == expected


def test_a_table_of_an_open_ended_model_uses_its_choices_and_marks_the_unsayable(open_run, tmp_path):
    samples.write_images(tmp_path, [0])
    offered = ["Red.|blue", "crimson|blue", "crimson|navy", ""]
    rows = [{"image": "images/0.png", "question": QUESTIONS[0], "choices": choices} for choices in offered]
    run("predict", open_run, samples.write_csv(tmp_path / "t.csv", rows))
    written = records(tmp_path / "t-predictions.csv")
    assert [(row["prediction"], row["abstain"], row["cannot_say"]) for row in written] == [
        ("Red.", "", ""),
        ("blue", "", "crimson"),
        ("", "unsure", "crimson|navy"),
        ("red", "", ""),
    ]
    assert float(written[1]["confidence"]) < 0.3 < float(written[0]["confidence"])


def test_a_zip_is_answered_from_the_cache_as_answer_batch_does(grounded_run, tmp_path, encoded_images, monkeypatch):
    rows, photos = samples.table_rows([3, 1, 2]), {f"images/{p}.png": samples.picture(p) for p in (1, 2, 3)}
    table = samples.write_csv(tmp_path / "t.csv", rows).read_bytes()
    samples.write_zip(archive := tmp_path / "new.zip", photos | {"t.csv": table})
    images, questions = [photos[row["image"]] for row in rows], [row["question"] for row in rows]
    expected = from_pretrained(grounded_run).answer_batch(images, questions, [COLOURS] * len(rows))
    run("predict", grounded_run, archive)
    encoded_images.clear()
    monkeypatch.delattr(SentenceEncoder, "encode")
    run("predict", grounded_run, archive, "--out", "again.jsonl")
    assert not encoded_images
    assert [(row["prediction"], float(row["confidence"])) for row in records(tmp_path / "again.jsonl")] == [
        (best["answer"], pytest.approx(best["score"], abs=1e-3)) for best, *_ in expected
    ]


def test_predict_takes_your_own_network(mlp_run, tables, tmp_path, monkeypatch, capsys):
    folder = shutil.copytree(mlp_run / "model", tmp_path / "own")
    write_json(folder / "config.json", read_json(folder / "config.json") | {"network": "my_networks.Mine"})
    (tmp_path / "my_networks.py").write_text("from lightning_vqa.networks import MLP\nclass Mine(MLP): pass")
    monkeypatch.syspath_prepend(tmp_path)
    asked = "predict", folder, "--image", tables / "images/2.png", "--question", QUESTIONS[0], "--choices", *COLOURS
    with pytest.raises(SystemExit, match="--network"):
        run(*asked)
    run(*asked, "--network", "my_networks.Mine")
    assert json.loads(capsys.readouterr().out)[0]["answer"] == "blue"


def test_escape_codes_never_reach_the_terminal(open_run, tables, capsys):
    choices = ["\x1b[2Jred", "\x9b2Jblue\u202e"]
    run("predict", open_run, "--image", tables / "images/0.png", "--question", "What?", "--choices", *choices)
    printed = capsys.readouterr().out
    assert printed.replace("\n", "").isprintable()
    assert sorted(found["answer"] for found in json.loads(printed)) == choices
    with pytest.raises(SystemExit, match=r"\\x1b\[2J") as failure:
        run("predict", open_run, "--image", "\x1b[2J.png", "--question", "What?")
    assert "\x1b" not in str(failure.value)

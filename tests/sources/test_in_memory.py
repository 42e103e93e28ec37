import io
import pickle
from dataclasses import dataclass
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lightning_vqa.errors import UserError
from lightning_vqa.sources import VQA, Columns, Hub, InMemory, Table, Visual7W, find_source
from tests.support import samples


def frame(images=("images/0.png", "images/1.png")):
    return pd.DataFrame({"image": list(images), "question": "Colour?", "answer": ["red", "green"], "site": [1, None]})


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content))).tolist()


def photos(source):
    names = source.table(choices=False)["image"].to_pylist()
    return [pixels(content) for _, content in source.images(None).read(names)]


@pytest.mark.parametrize(
    "make",
    [
        frame,
        lambda: frame([Path("images/0.png"), Path("images/1.png").absolute()]),
        lambda: frame(map(samples.picture, (0, 1))),
        lambda: frame(Image.open(f"images/{photo}.png") for photo in (0, 1)),
        lambda: datasets.Dataset.from_pandas(frame()),
        lambda: datasets.Dataset.from_dict(frame().to_dict("list")).cast_column("image", datasets.Image()),
        lambda: datasets.Dataset.from_pandas(frame(map(samples.picture, (1, 0)))).select([1, 0]),
    ],
)
def test_images_in_each_form_survive_pickling(tmp_path, make):
    samples.write_images(tmp_path, (0, 1))
    source = pickle.loads(pickle.dumps(find_source(make())[0]))
    assert photos(source) == [pixels(samples.picture(photo)) for photo in (0, 1)]


def test_changed_data_is_never_stale_and_no_copy_is_kept(tmp_path):
    source = InMemory(data := frame([Image.new("RGB", (4, 4), "red")] * 2))
    name = source.table(choices=False)["image"][0].as_py()
    before = source.version(None, False), source.images(None).locator(name)
    data.loc[0, "answer"] = "pink"
    data["image"][0].putpixel((0, 0), (0, 0, 0))
    source, _ = find_source(source)  # As each run does.
    assert source.table(choices=False)["answers"][0].as_py() == ["pink"]
    assert source.version(None, False) != before[0]
    assert source.images(None).locator(name) != before[1]
    assert not list(tmp_path.rglob("*.arrow"))


def test_a_dict_of_splits_takes_over_the_options_of_a_table():
    data = datasets.DatasetDict({name: datasets.Dataset.from_pandas(frame()) for name in ("train", "validation")})
    source, root = find_source(data, Table(Columns(question="answer", answer="question")))
    rows = source.table(root, choices=False).to_pylist()
    assert [(row["split"], row["question"]) for row in rows[1:3]] == [("train", "green"), ("val", "red")]


def test_columns_to_break_scores_down_by():
    source = InMemory(frame(), Columns(by="site,answer"))
    assert [dict(pairs) for pairs in source.table(choices=False)["by"].to_pylist()] == [
        {"site": "1", "answer": "red"},
        {"site": "", "answer": "green"},
    ]
    assert source.questions(choices=False)[0]["by"][0] == {"key": "site", "value": "1"}


def test_a_hub_id_is_told_from_a_mistyped_path():
    assert find_source("owner/name") == (Hub("owner/name"), None)
    with pytest.raises(UserError, match="no file or folder"):
        find_source("data/questions.csv")


def test_only_known_options_are_public(tmp_path):
    @dataclass
    class Mine(Table):
        secret: str = "/home/me"

    assert Mine().public_options() == Visual7W(mirror="https://me:secret@host").public_options() == {}
    assert VQA(release=2, mirror="https://host").public_options() == {"release": 2, "test": True}
    assert Hub("owner/name").public_options()["repo"] == "owner/name"
    for source in (Table(image_folder="/home/me"), Hub("/home/me"), Hub("a/b", data_files={"train": "/home/me/*"})):
        assert "/home" not in repr(source.public_options())
    assert InMemory(frame()).public_name == "Table"

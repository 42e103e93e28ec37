"""Every shipped config, on tiny data and tiny encoders."""

import itertools

import pytest
import yaml

from lightning_vqa import from_pretrained
from tests.support import samples
from tests.support.commands import PROJECT, fit, predictions_of, run
from tests.support.tiny_models import BACKBONE, BERT, CLIP, DINO, SIGLIP

CONF = PROJECT / "conf"
ELSEWHERE = ("sweep", "vlm")  # Each has tests of its own.
RECIPES = [path for path in sorted([*CONF.glob("*.yaml"), *CONF.glob("paper/*/*.yaml")]) if path.stem not in ELSEWHERE]
STAND_INS = {
    "google/siglip-base-patch16-224": SIGLIP,
    "openai/clip-vit-base-patch32": CLIP,
    "facebook/dinov2-small": DINO,
    "sentence-transformers/all-MiniLM-L6-v2": BERT,
    "torchvision/googlenet,kcnn": f"{BACKBONE},kcnn,boxes=3,rotations=2",
    "torchvision/vgg16": BACKBONE,
    "torchvision/resnet101": BACKBONE,
    "google-news": "train",
}


def encoder_options(path):
    text = path.read_text()
    for real, tiny in STAND_INS.items():
        text = text.replace(real, tiny)
    data = yaml.safe_load(text).get("data", {})
    return [f"--data.{name}={data[name]}" for name in ("image_encoder", "text_encoder") if name in data]


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_every_recipe_trains_saves_reloads_and_answers(tmp_path, tables, path):
    recipe = path.relative_to(CONF).with_suffix("").as_posix()
    if path.stem == "story":
        fit(recipe, samples.write_babi(tmp_path / "babi"), tmp_path / "run", data="babi")
        assert from_pretrained("run").answer(None, "Where is Mary?", story="Mary went to the garden.")[0]["score"] > 0
        return
    fit(recipe, tables, tmp_path / "run", *encoder_options(path))
    model, rows = from_pretrained("run/model"), predictions_of(tmp_path / "run")
    choices = [row["choices"] for row in rows] if model.settings.needs_choices else None
    answers = model.answer_batch([tables / row["image"] for row in rows], [row["question"] for row in rows], choices)
    for row, found in zip(rows, answers, strict=True):
        assert {"answer": row["prediction"], "score": pytest.approx(row["confidence"], abs=1e-3)}.items() <= next(
            answer for answer in found if answer["answer"] == row["prediction"]
        ).items()
        assert found[0]["score"] == pytest.approx(row["confidence"], abs=1e-3)


@pytest.mark.parametrize("recipe", ["mlp", "best_open"])
@pytest.mark.parametrize("path", sorted(CONF.glob("encoders/*.yaml")), ids=lambda path: path.stem)
def test_every_encoder_overlay(tmp_path, tables, path, recipe):
    defaults = encoder_options(CONF / f"{recipe}.yaml")
    fit(recipe, tables, tmp_path / "run", "--config", path, *defaults, *encoder_options(path))
    row = predictions_of(tmp_path / "run")[0]
    best = from_pretrained("run").answer(tables / row["image"], row["question"], row["choices"])[0]
    assert best["score"] == pytest.approx(row["confidence"], abs=1e-3)


def test_vqa_v2_from_its_official_files(tmp_path):
    metrics = fit(
        "lstm", samples.write_vqa(tmp_path / "vqa", "v2_"), tmp_path / "run", "--data.train_on_val", 0.7, data="vqa_v2"
    )
    assert 0 < metrics["val/questions"] < 8


def test_the_sweep_runs_through_fit_and_its_runs_compare(tables, capsys):
    sweep = yaml.safe_load((CONF / "sweep.yaml").read_text())
    data = [
        "--config=conf/data/table.yaml",
        "--data.root",
        tables,
        "--data.image_encoder",
        BACKBONE,
        "--data.text_encoder=train",
    ]
    grid = list(itertools.product(*(parameter["values"] for parameter in sweep["parameters"].values())))
    for values in grid:
        swept = [f"--{name}={value}" for name, value in zip(sweep["parameters"], values, strict=True)]
        run(
            "fit",
            *sweep["command"][3:-1],
            *data,
            "--trainer.max_epochs=1",
            "--wandb=false",
            "--blind_baseline=false",
            *swept,
        )
    capsys.readouterr()
    run("compare")
    table, _, tests = capsys.readouterr().out.split("\n\n")
    assert len(tests.splitlines()) == 2 + len(grid) - 1
    header, _, *lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    assert header[:3] == ["run", "network", "inputs"]
    assert sorted(tuple(line[1:3]) for line in lines) == sorted(grid)

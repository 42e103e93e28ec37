"""What an audit returns, prints and writes."""

import base64
import csv
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from lightning_vqa import UserError, VQAData
from lightning_vqa.analysis.audit.cleaning import write_clean
from lightning_vqa.analysis.audit.labels import disagreements
from lightning_vqa.files import read_json
from tests.support import samples
from tests.support.benchmarks import audited, benchmark, without, written
from tests.support.commands import run


def lines(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def half_planted():
    rows = [pair[number % 2] for number, pair in enumerate(zip(benchmark("position"), benchmark(seed=1), strict=True))]
    return [row | {"group": row.pop("image"), "my note": f"=note {row['id']}"} for row in rows]


def test_the_command_ranks_models_and_cleans_the_benchmark(capsys):
    rows, rng = half_planted(), np.random.default_rng(0)
    written([{"id": row["id"], "prediction": "C"} for row in rows], "lazy.csv")
    for name in ("fair", "twin"):
        replies = [row["answer"] if rng.random() < 0.45 else "No idea." for row in rows]
        written([{"id": n, "prediction": reply} for n, reply in enumerate(replies)], f"{name}.csv")
    files = ["--predictions", "lazy.csv", "fair.csv", "--predictions", "twin.csv"]
    run(
        "audit",
        written(rows, "bench.csv"),
        *files,
        "--data.text_encoder=train",
        "--epochs=1",
        "--check_labels=false",
        "--out=audit",
    )

    figures, board = read_json(Path("audit/audit.json")), read_json(Path("audit/leaderboard.json"))
    assert list(figures) == ["chance", "frequency", "longest", "position", "ngrams", "A", "A+Q", "model"]
    assert figures["model"]["accuracy"] == figures["position"]["accuracy"]
    assert figures["model"]["shortcut_free_low"] < 0.25 < figures["model"]["shortcut_free_high"]
    lazy = board["models"][0]
    assert (lazy["name"], lazy["rank"], lazy["shortcut_free_rank"]) == ("lazy", 1, 3)
    assert [pair["significant"] for pair in board["pairs"] if "lazy" not in pair.values()] == [False, False]
    assert all(pair["difference"] < 0 for pair in board["pairs"][3:5])
    printed = capsys.readouterr().out
    assert "may be luck" in printed and "give --language_model" in printed

    marks, test = lines("audit/shortcuts.csv"), [row for row in rows if row["split"] == "test"]
    assert [line["position"] == "True" for line in marks] == [row["answer"] == row["choices"][2] for row in test]
    free = {line["id"] for line in marks if line["shortcut_free"] == "True"}
    assert lines("audit/clean/questions.csv") == [line for line in lines("bench.csv") if line["id"] in free]
    assert len(free) == figures["chance"]["shortcut_free_questions"]

    run("audit", "--config", "audit/config.yaml", "--out", "again")
    assert read_json(Path("again/audit.json")) == figures


def test_the_function_takes_a_frame_and_leaves_the_process_alone(capsys):
    frame = pd.DataFrame(without(benchmark("frequency", count=90), "image")).assign(patient=range(90))
    states = random.getstate(), torch.get_rng_state().tolist()
    audit = audited(frame)
    assert (random.getstate(), torch.get_rng_state().tolist()) == states
    assert capsys.readouterr().out == ""
    assert "frequency" in audit.shortcuts
    assert audit.findings == read_json(audit.folder / "findings.json")
    assert (audit.folder / "report.html").exists()


@pytest.mark.parametrize(
    ("options", "message"), [({"repeats": 0}, "at least 1"), ({"predictions": "absent.csv"}, "no file absent.csv")]
)
def test_a_mistake_leaves_nothing_behind(options, message):
    with pytest.raises(UserError, match=message):
        audited(benchmark(count=30), options, out="audit")
    assert not Path("audit").exists()


def cleaned(data):
    """The last two questions, written and read again, and the colour of the first pixel of their images."""
    corpus = VQAData(data).corpus
    again = VQAData(write_clean(corpus, np.arange(len(corpus.table))[-2:], Path("out/clean"))).corpus
    content = dict(again.source.images(again.root).read(again.table.image_names))[again.table.image_names[-1]]
    Path("seen").write_bytes(content)
    return again, int(np.argmax(Image.open("seen").convert("RGB").getpixel((0, 0))))


@pytest.mark.parametrize("kind", ["path", "outside", "base64", "pictures"])
def test_a_cleaned_benchmark_holds_its_own_images(kind):
    samples.write_images(Path(), range(3))
    rows = [row | {"index": n, "mine": n} for n, row in enumerate(samples.table_rows([0, 1, 2, 2]))]
    if kind == "outside":
        data = written([row | {"image": f"../{row['image']}"} for row in rows], "tables/bench.xlsx")
    elif kind == "base64":  # Later rows point to the first that has their image.
        cells = [
            base64.b64encode(samples.picture(n // 2)).decode() if n in (0, 2, 4) else min(n // 2 * 2, 4)
            for n in range(8)
        ]
        data = written([row | {"image": cell} for row, cell in zip(rows, cells, strict=True)], "bench.tsv")
    elif kind == "pictures":
        data = pd.DataFrame([row | {"image": Image.open(row["image"]).copy()} for row in rows])
    else:
        data = written(rows, "bench.csv")
    again, brightest = cleaned(data)
    assert (len(again.table), brightest) == (2, 2)
    assert "mine" in again.source.description(again.root, True).unused_columns
    assert [path.name for path in Path("out").iterdir()] == ["clean"]


def test_flipped_labels_in_any_split_head_the_suspects(photos):
    rows, flipped = benchmark("A+I", count=240), {"7", "100", "230"}
    for row in (row for row in rows if str(row["id"]) in flipped):
        row["answer"] = next(choice for choice in row["choices"] if choice != row["answer"])
    audit = audited(rows, photos | {"epochs": 5, "check_labels": True})
    assert {row["id"] for row in audit.suspects[:3]} == flipped
    assert all(row["suggestion"] == samples.colour(int(row["id"]) // 3) for row in audit.suspects[:3])
    assert {line["id"] for line in lines(audit.folder / "suspect_labels.csv")[:3]} == flipped


def test_near_duplicate_questions_on_one_photo_are_listed_if_they_disagree():
    asked = [
        (0, "What colour is the door?", "red"),
        (0, "what colour is this door in the picture", "blue"),
        (0, "What colour is the left door?", "green"),
        (1, "What colour is the door?", "Green"),
        (1, "What's the colour of the door?", "green."),
    ]
    samples.write_images(Path(), range(2))
    rows = [
        {"id": n, "image": f"images/{own[0]}.png", "question": own[1], "answer": own[2]} for n, own in enumerate(asked)
    ]
    found = list(disagreements(VQAData(written(rows)).corpus, np.arange(len(rows))))
    assert [(pair["id"], pair["answer"], pair["other_id"], pair["other_answer"]) for pair in found] == [
        ("0", "red", "1", "blue")
    ]

"""What a run's report says, and what it holds."""

import base64
import gzip
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lightning_vqa
from lightning_vqa import UserError
from lightning_vqa.analysis.report import confidence, gallery, thumbnails, write_report
from lightning_vqa.metrics.statistics import paired_difference
from tests.support import samples
from tests.support.commands import fit, metrics_of, predictions_of, run
from tests.support.reports import record, words_of, write_evaluation

RELEASED = Path(__file__).parent / "format_1"


def content_of(path):
    packed = re.search(r'id="questions".*?>(.*?)<', path.read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def photo_names(path):
    content = content_of(path)
    return {content["image"]["values"][int(place)] for place in content["photos"]}


def test_a_run_with_folds_and_seeds_reports_the_means_and_the_saved_seed(tmp_path):
    samples.write_images(tmp_path, range(40))
    rows = [row | {"site": "ab"[place % 2]} for place, row in enumerate(samples.table_rows(range(40)))]
    options = "--blind_baseline", "true", "--folds", 2, "--seeds", 2, "--model.learning_rate", 0.05
    table, folder = samples.write_csv(tmp_path / "colours.csv", rows), tmp_path / "mine"
    metrics = fit("mlp", table, folder, *options, "--data.source.columns.by", "[site]")
    text = words_of(folder)
    best = max(folder.glob("seed-*"), key=lambda seed: (metrics_of(seed)["val/accuracy"], seed.name == "seed-0"))
    assert "mine Run · colours.csv · MLP" in text
    assert f"scores {metrics['test/accuracy']:.1%} on 80 test questions" in text
    assert f"the image adds {100 * metrics['test/image_gain']:+.1f} points" in text
    for part in ("No photo is shared", "pool 2 folds", "means of 2 seeds", best.name, "by site", "Training loss"):
        assert part in text
    columns = pd.DataFrame(predictions_of(best))
    gain = paired_difference(
        columns["score"].to_numpy(), columns["blind_score"].to_numpy(), columns["group"].to_numpy()
    )
    assert [metrics_of(best)[f"test/image_gain{end}"] for end in ("", "_low", "_high")] == pytest.approx(gain[:3])
    assert len(photo_names(folder / "report.html")) == 40
    assert "on the hopeful side" in words_of(folder, split="val")


def test_questions_that_were_trained_on_count_in_no_chart(mlp_run, tables, tmp_path):
    lightning_vqa.evaluate(mlp_run, tables, splits="all", out="all")
    text = words_of(tmp_path / "all")
    assert "on 32 questions" in text and "64 more questions were trained on" in text
    assert "16 of the questions (50%) are about photos that the model has met" in text
    held_out = [row["confidence"] for row in predictions_of(tmp_path / "all", "all") if not row["trained"]]
    assert f"Mean confidence is {np.mean(held_out):.1%}" in text


@pytest.mark.parametrize(
    ("gain", "verdict"),
    [((0.2, 0.1, 0.3), "helps."), ((0.2, -0.01, 0.41), "is not shown to help."), ((-0.2, -0.3, -0.1), "hurts.")],
)
def test_the_image_helps_only_if_the_whole_interval_says_so(tmp_path, gain, verdict):
    figures = dict(zip(("image_gain", "image_gain_low", "image_gain_high"), gain, strict=True))
    text = words_of(write_evaluation(tmp_path / "run", [record(0)], blind_accuracy=0.5, **figures))
    assert f"The image {verdict}" in text
    assert f"(95% interval {100 * gain[1]:+.1f} to {100 * gain[2]:+.1f})" in text


@pytest.mark.parametrize(
    ("facts", "figures", "sentence"),
    [
        ({}, {}, "Whether the image helps was not measured"),
        ({}, {}, "It is not known whether the model has met"),
        ({"image": None}, {}, "does not look at the image"),
        ({"seen_photo": False}, {}, "No photo is shared"),
        ({"seen_photo": True}, {"seen_photo_questions": 1}, "its score on new photos is not known"),
        ({"trained": True}, {"questions": 0, "trained_questions": 1}, "There is no score"),
    ],
)
def test_what_is_not_known_is_not_claimed(tmp_path, facts, figures, sentence):
    assert sentence in words_of(write_evaluation(tmp_path / "run", [record(0, **facts)], **figures))


def test_confusions_ignore_case_and_leave_out_missing_and_partly_right_answers(tmp_path):
    pairs = [("Cat", "dog"), ("cat", "Dog "), ("cat", "cat"), ("cat", ""), ("cow", "hen")]
    records = [record(n, f"Why {n}?", *pair, confidence=n / 10) for n, pair in enumerate(pairs)]
    records.append(record(5, "Why 5?", "ox", "bull", 0.9, score=0.3))
    text = words_of(write_evaluation(tmp_path / "run", records))
    assert "Times cat dog 2 of 4 cow hen 1 of 1 Each" in text
    assert "Sure Why 4? cow hen 40.0% Why 1? cat dog 10.0% Why 0? cat dog 0.0% Look" in text


def test_calibration_weighs_each_band_by_its_questions():
    plot = confidence.calibration(np.array([1, 1, 1, 0.25]), np.array([1.0, 0, 0, 0]), np.arange(4))
    assert [point[:2] for point in plot.lines[""]] == [(0.25, 0), (1, 1 / 3)]
    assert "56.2 points apart" in plot.note  # 3/4 of 2/3, and 1/4 of 1/4.


@given(st.lists(st.tuples(st.sampled_from([0, 0.2, 0.5, 0.9, 1]), st.sampled_from([0, 0.3, 1])), min_size=1))
def test_each_share_answered_is_what_some_threshold_gives(pairs):
    confidences, scores = np.array(pairs, float).T
    kept = [confidences >= threshold for threshold in np.unique(confidences)[::-1]]
    line = confidence.accuracy_against_share(confidences, scores).lines[""]
    assert np.allclose([point[:2] for point in line], [(rows.mean(), scores[rows].mean()) for rows in kept])


def test_photos_go_to_confident_mistakes_and_to_the_top_of_each_filter(tmp_path):
    records = [record(n, given="blue" if n < 60 else "red", confidence=n / 100) for n in range(100)]
    records[3]["type"] = "rare"
    path = write_report(write_evaluation(tmp_path / "run", records, range(100)), photos=7)
    assert photo_names(path) == {f"images/{n}.png" for n in (59, 58, 57, 56, 55, 99, 3)}
    assert not photo_names(write_report(tmp_path / "run", photos=0))


def test_a_thumbnail_is_bounded_and_a_bad_photo_costs_only_itself(tmp_path, capsys):
    folder = write_evaluation(tmp_path / "run", [record(n) for n in range(3)], range(2))
    noise = np.random.default_rng(0).integers(0, 2, (400, 400, 3), np.uint8) * 255
    Image.fromarray(noise).save(tmp_path / "data/images/0.png")
    (tmp_path / "data/images/1.png").write_text("not a photo")
    (photo,) = map(base64.b64decode, content_of(write_report(folder))["photos"].values())
    assert len(photo) <= thumbnails.MOST_BYTES and Image.open(io.BytesIO(photo)).width >= 120
    assert "2 of the 3 photos" in capsys.readouterr().out


def test_photos_are_found_again_when_the_data_has_moved_or_was_in_memory(tmp_path, capsys):
    folder = write_evaluation(tmp_path / "run", [record(0), record(1)], range(2))
    (tmp_path / "data").rename("moved")
    run("report", folder)
    assert "name it after the folder" in capsys.readouterr().out and not photo_names(folder / "report.html")
    run("report", folder, "moved")
    assert len(photo_names(folder / "report.html")) == 2
    (tmp_path / "moved/images").rename("images")
    assert len(photo_names(write_report(folder, pd.DataFrame(samples.table_rows(range(2)))))) == 2


@pytest.mark.parametrize(
    ("source", "reason"), [("Visual7W", "needs visual7w_images.zip"), ("gone.Mine", "imported"), ("Table", "memory")]
)
def test_a_report_downloads_no_archive_and_needs_no_source(tmp_path, capsys, monkeypatch, source, reason):
    monkeypatch.setattr("lightning_vqa.sources.published.download", lambda *_: pytest.fail("It downloads."))
    folder = write_evaluation(tmp_path / "run", [record(0)])
    (folder / "config.yaml").write_text(f"data: {{source: {{class_path: {source}}}, root: null}}")
    assert "0 of the 1 photos" in words_of(folder)
    assert reason in capsys.readouterr().out


def test_the_page_gives_away_no_folder(tmp_path):
    image = tmp_path / "data/images/0.png"
    path = write_report(write_evaluation(tmp_path / "run", [record(0, image=str(image))], [0]))
    assert photo_names(path) == {"0.png"}
    assert tmp_path.name not in path.read_text(encoding="utf-8") + json.dumps(content_of(path))


def test_past_the_limit_the_page_keeps_the_most_useful_questions_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_QUESTIONS", 3)
    records = [record(n, given="blue", confidence=n / 10) for n in range(10)]
    assert "the most useful 3 of 10" in words_of(write_evaluation(tmp_path / "run", records))
    assert content_of(tmp_path / "run/report.html")["id"]["values"] == ["q7", "q8", "q9"]


def test_a_released_run_still_gives_a_report(tmp_path):
    samples.write_images(tmp_path / "tiny", range(60))
    samples.write_csv(tmp_path / "tiny/t.csv", samples.table_rows(range(60)))
    text = words_of(shutil.copytree(RELEASED / "run", tmp_path / "run"))
    for part in ("scores 83.3% on 12 test questions", "The image may not help", "earlier release", "red yellow 1 of 1"):
        assert part in text
    assert "66.7% to" not in text  # What the release made of six photos.
    assert len(photo_names(tmp_path / "run/report.html")) == 6


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("config.yaml", None, {}, "not a run's folder"),
        ("config.yaml", "something: else", {}, "damaged"),
        ("config.yaml", "data: [", {}, "damaged"),
        ("metrics.json", None, {}, "Is it a finished run"),
        ("metrics.json", "{}", {}, "no answers"),
        ("predictions/test.jsonl", '{"id": "q', {}, "damaged"),
        ("predictions/test.jsonl", "", {}, "damaged"),
        ("other", "", {"split": "val"}, "one of: test"),
        ("other", "", {"photos": -1}, "negative"),
    ],
)
def test_a_mistake_gets_a_message_and_keeps_the_last_report(tmp_path, name, content, options, message):
    folder = write_evaluation(tmp_path / "run", [record(0)])
    before = write_report(folder).read_bytes()
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    with pytest.raises(UserError, match=message):
        write_report(folder, **options)
    assert (folder / "report.html").read_bytes() == before

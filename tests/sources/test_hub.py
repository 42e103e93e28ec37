"""Real `datasets` streaming, over parquet shards in each repo's layout, from a loopback Hub."""

import json
import random
import re

import datasets
import pytest

from lightning_vqa import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.sources import AOKVQA, Cauldron, Hub, find_source
from tests.support import samples
from tests.support.commands import fit

PHOTOS = {"train": range(16), "validation": range(16, 20), "test": range(20, 24), "testdev": range(20, 22)}


def image(photo):
    return {"bytes": samples.picture(photo), "path": None}


def write_shards(folder, split, rows, features=None, shards=2):
    table = datasets.Dataset.from_list(rows, features)
    for column, kind in {"image": datasets.Image(), "images": datasets.List(datasets.Image())}.items():
        table = table.cast_column(column, kind) if column in table.features else table
    for shard in range(shards):
        table.shard(shards, shard).to_parquet(folder / f"{split}-{shard:05}-of-{shards:05}.parquet")
    return table.features


def write_card(folder, name, data_files, features):
    files = [{"split": split, "path": path} for split, path in data_files.items()]
    card = {"configs": [{"config_name": name, "data_files": files}]}
    card["dataset_info"] = {"config_name": name, "features": features._to_yaml_list()}
    (folder / "README.md").write_text(f"---\n{json.dumps(card)}\n---\n")


def test_vqa_v2_encodes_each_repeated_image_once(tmp_path, server, encoded_images):
    features = None
    for split, photos in PHOTOS.items():
        rows = [
            {"question_id": 10 * photo + number, "image_id": photo, "question": "What color?", "image": image(photo)}
            | dict.fromkeys(["answers", "answer_type"])
            | ({} if "test" in split else {"answers": [{"answer": samples.colour(photo)}] * 10, "answer_type": "other"})
            for photo in photos
            for number in range(3)
        ]
        features = write_shards(tmp_path / "repo/data", split, rows, features)
    write_card(
        tmp_path / "repo", "default", {split: f"data/{split}-*" for split in PHOTOS if split != "train"}, features
    )
    commit = server.publish("lmms-lab-encoder/VQAv2", tmp_path / "repo")
    metrics = fit("lstm", None, tmp_path / "run", "--data.source.revision", commit, data="vqa_v2_hub")
    assert len(encoded_images) == 24
    assert metrics["val/questions"] == 12
    assert "test/accuracy" not in metrics
    results = json.loads((tmp_path / "run/results/test-dev.json").read_text())
    assert (len(results), sum(bool(result["answer"]) for result in results)) == (12, 6)  # With all of test's ids.


def test_vqa_rad_counts_the_images_that_its_splits_share(tmp_path, server, capsys):
    for split, photos in {"train": range(20), "test": [*range(20), 20, 21]}.items():
        question = "What color?" if split == "train" else "Which color?"
        rows = [{"image": image(photo), "question": question, "answer": samples.colour(photo)} for photo in photos]
        write_shards(tmp_path / "repo/data", split, rows)
    server.publish("flaviagiammarino/vqa-rad", tmp_path / "repo")
    metrics = fit("lstm", None, tmp_path / "run", data="vqa_rad")
    assert "18 of these images are also in train" in capsys.readouterr().out
    assert (metrics["test/questions"], metrics["test/unseen_photo_questions"]) == (22, 2)


def test_aokvqa_has_both_tasks(tmp_path):
    features = None
    for split in ("train", "validation", "test"):
        labels = {"correct_choice_idx": 1, "direct_answers": str(["it's green"] * 10)}
        asked = {"image": image(1), "question": "Color?", "choices": samples.COLOURS}
        rows = [
            asked
            | {"question_id": f"{split}{n}", "difficult_direct_answer": n == 0}
            | (dict.fromkeys(labels) if split == "test" else labels)
            for n in range(4)
        ]
        features = write_shards(tmp_path / "repo/data", split, rows, features)
    chosen, written = (AOKVQA().questions(tmp_path / "repo", choices) for choices in (True, False))
    assert (len(chosen), chosen[0]["answers"]) == (12, ["green"])
    assert (len(written), written[0]["answers"]) == (11, ["it's green"] * 10)


def test_cauldron_prompts_become_questions(tmp_path, server):
    prompt = "Question: Where is it?\nChoices:\nA. Here.\nB. There.\nC. Up.\nD. Down.\nAnswer with the letter."
    turns = [{"user": prompt, "assistant": "Answer: B"}] * 2 + [{"user": "Describe it.", "assistant": "Red."}]
    features = write_shards(
        tmp_path / "repo/visual7w", "train", [{"images": [image(p)], "texts": turns} for p in range(12)]
    )
    write_card(tmp_path / "repo", "visual7w", {"train": "visual7w/train-*"}, features)
    server.publish("HuggingFaceM4/the_cauldron", tmp_path / "repo")
    row = Cauldron().questions()[0]
    assert (row["question"], row["answers"], row["label"], row["type"]) == ("Where is it?", ["There."], 1, "where")
    assert "Left out 12 prompts with no choices." in Cauldron().notes(None)
    scored = fit("mlp", None, tmp_path / "run", data="visual7w_cauldron")["test/questions"]
    assert scored == len(VQAData(Cauldron()).splits["test"]) > 0


def test_class_labels_are_read_by_name_and_columns_are_mapped(tmp_path):
    features = datasets.Features(
        q=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "yes"]), image=datasets.Image()
    )
    write_shards(
        tmp_path / "repo/data", "train", [{"q": "Red?", "label": 1, "image": image(p)} for p in range(12)], features
    )
    mapping = ["--data.source.columns.question", "q", "--data.source.columns.answer", "label"]
    fit("lstm", tmp_path / "repo", tmp_path / "run", *mapping, data="hub")
    assert list(json.loads((tmp_path / "run/per_answer.json").read_text())["test"]) == ["yes"]


def test_an_unknown_repo_is_a_clear_error():
    with pytest.raises(UserError, match=r"nobody/nothing.*data\.root"):
        Hub("nobody/nothing").questions()


def publish(server, folder, answer="red"):
    """A repo of 64 large images, in row groups of four."""
    noise = random.Random(0)
    rows = [{"image": {"bytes": noise.randbytes(200_000)}, "question": "Color?", "answer": answer} for _ in range(64)]
    table = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image(decode=False))
    table.to_parquet(folder / "data/train-00000-of-00001.parquet", batch_size=4)
    server.publish(f"owner/{folder.parent.name}", folder)
    return f"owner/{folder.parent.name}"


def table_and_locator(repo):
    source, root = find_source(repo)
    table = source.table(root, choices=False)
    return table, source.images(root).locator(table["image"][0].as_py())


def test_reading_the_questions_fetches_few_of_the_images_bytes(tmp_path, server):
    repo = publish(server, tmp_path / "repo")
    server.ranges.clear()
    assert len(Hub(repo).table(choices=False)) == 64
    spans = [re.fullmatch(r"bytes=(\d+)-(\d+)", asked) for asked in server.ranges if asked]
    assert 0 < sum(int(span[2]) - int(span[1]) for span in spans) < 0.25 * 64 * 200_000


def test_a_cached_data_set_needs_no_network(tmp_path, server, monkeypatch):
    repo = publish(server, tmp_path / "repo")
    before = table_and_locator(repo)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert table_and_locator(repo) == before


def test_only_a_commit_to_the_data_streams_it_again(tmp_path, server):
    repo = publish(server, tmp_path / "repo")
    before = table_and_locator(repo)
    server.repos[repo].commit({"README.md": b"A new card."})
    server.ranges.clear()
    assert table_and_locator(repo) == before
    assert not any(server.ranges)
    publish(server, tmp_path / "repo", answer="blue")
    table, locator = table_and_locator(repo)
    assert table["answers"][0].as_py() == ["blue"]
    assert locator != before[1]

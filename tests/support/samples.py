"""Tiny data in each real layout. Every photo is one colour, which is the answer to its questions."""

import csv
import io
import json
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

COLOURS = ["red", "green", "blue", "yellow"]
QUESTIONS = ["What color is it?", "Which color do you see?"]
REAL = Path(__file__).parents[3] / "shared" / "data"
needs_real_data = pytest.mark.skipif(not REAL.exists(), reason="the real samples are not beside the clone")


def colour(photo):
    return COLOURS[photo % len(COLOURS)]


def picture(photo, format="PNG"):
    noise = np.random.default_rng(photo).integers(-20, 20, (32, 32, 3))
    pixels = (np.asarray(Image.new("RGB", (32, 32), colour(photo))) + noise).clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


def table_rows(photos):
    return [
        {"image": f"images/{photo}.png", "question": question, "choices": "|".join(COLOURS), "answer": colour(photo)}
        for photo in photos
        for question in QUESTIONS
    ]


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_images(folder, photos):
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for photo in photos:
        (folder / f"images/{photo}.png").write_bytes(picture(photo))


def write_tables(folder):
    write_images(folder, range(48))
    for split, photos in {"train": range(32), "val": range(32, 40), "test": range(40, 48)}.items():
        write_csv(folder / f"{split}.csv", table_rows(photos))
    return folder


def write_zip(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))


def write_visual7w(folder):
    def pair(photo, number):
        wrong = [f"{name.title()}." for name in COLOURS if name != colour(photo)]
        fields = {"question": QUESTIONS[number], "answer": f"{colour(photo).title()}.", "multiple_choices": wrong}
        return {"qa_id": 2 * photo + number, "type": ["what", "how"][number], **fields}

    images = [
        {"image_id": p, "filename": f"v7w_{p}.jpg", "split": split, "qa_pairs": [pair(p, 0), pair(p, 1)]}
        for p, split in enumerate(["train"] * 24 + ["val"] * 8 + ["test"] * 8)
    ]
    write_zip(folder / "dataset_v7w_telling.zip", {"dataset_v7w_telling.json": {"images": images}})
    write_zip(folder / "visual7w_images.zip", {f"images/v7w_{p}.jpg": picture(p, "JPEG") for p in range(40)})
    return folder


def write_vqa(folder, prefix=""):
    subsets = {"Train": {"train2014": range(24)}, "Val": {"val2014": range(24, 32)}}
    subsets["Test"] = {"test2015": range(32, 40), "test-dev2015": range(32, 35)}
    for short, own in subsets.items():
        members = {}
        for subset, photos in own.items():
            asked = [{"question_id": 10 * p, "image_id": p, "question": QUESTIONS[0]} for p in photos]
            members[f"{prefix}OpenEnded_mscoco_{subset}_questions.json"] = {"questions": asked}
            offered = [question | {"multiple_choices": [*COLOURS, "10", "25"]} for question in asked]
            members[f"{prefix}MultipleChoice_mscoco_{subset}_questions.json"] = {"questions": offered}
        write_zip(folder / f"{prefix}Questions_{short}_mscoco.zip", members)
        subset, photos = next(iter(own.items()))
        write_zip(folder / f"{subset}.zip", {f"{subset}/COCO_{subset}_{p:012}.jpg": picture(p, "JPEG") for p in photos})
        annotations = [
            {
                "question_id": 10 * p,
                "answer_type": "other",
                "multiple_choice_answer": colour(p),
                "answers": [{"answer": answer} for answer in [colour(p)] * 8 + [f"light {colour(p)}"] * 2],
            }
            for p in reversed(photos)
        ]
        if short != "Test":
            name = f"{prefix}mscoco_{subset}_annotations.json"
            write_zip(folder / f"{prefix}Annotations_{short}_mscoco.zip", {name: {"annotations": annotations}})
    return folder


def write_babi(folder):
    folder.mkdir(parents=True, exist_ok=True)
    story = "1 Mary went to the {0}.\n2 Where is Mary? \t{0}\t1\n3 John went to the {1}.\n4 Where is John? \t{1}\t3\n"
    text = "".join(story.format(*places) for places in [("garden", "office"), ("office", "hall")] * 10)
    with tarfile.open(folder / "babi_tasks_1-20_v1-2.tar.gz", "w:gz") as archive:
        for name, content in {"qa10_other": story.format("wrong", "wrong"), "qa1_single-supporting-fact": text}.items():
            for split in ("train", "test"):
                member = tarfile.TarInfo(f"tasks_1-20_v1-2/en-10k/{name}_{split}.txt")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content.encode()))
    return folder


def write_vectors(path, words=("what", "color", *COLOURS, "crimson", "A", "##", "ten", "gray", "dog")):
    from gensim.models import KeyedVectors

    vectors = np.random.default_rng(0).standard_normal((len(words), 16), np.float32)
    vectors[words.index("crimson")] = vectors[words.index("red")] + 0.01
    keyed = KeyedVectors(16)
    keyed.add_vectors(list(words), vectors)
    keyed.save_word2vec_format(str(path), binary=path.suffix == ".bin")
    return path

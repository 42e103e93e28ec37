"""Time each command and Python call on generated data, and on ten times as much, with features cached."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median

import generated
import numpy as np
import torch
from PIL import Image
from plain import seconds

from lightning_vqa import VQAData, VQAModule, cli, from_pretrained, train
from lightning_vqa.analysis.tables import format_table
from lightning_vqa.encoders import words
from lightning_vqa.encoders.kcnn import FisherPooling
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.images import encode_images
from lightning_vqa.networks import MLP
from lightning_vqa.sources.images import FolderImages
from lightning_vqa.tables.writing import write_table

BACKBONE = "timm/resnet18.a1_in1k,size=64"
FIRST_ANSWER = """
import time, torch, timm
start = time.perf_counter()
import lightning_vqa
lightning_vqa.from_pretrained("mlp").answer("0.jpg", "w1z", ["w2z", "w3z"])
print(time.perf_counter() - start)
"""


def calls(scale):
    """Each is set up when the one before it has run."""
    rng, count = np.random.default_rng(0), 1000 * scale
    options = generated.sentences(rng, 4 * count, 3)
    rows = [
        {
            "image": f"{row // 5}.jpg",
            "question": question,
            "choices": options[4 * row : 4 * row + 4],
            "answer": options[4 * row],
        }
        for row, question in enumerate(generated.sentences(rng, count, 6))
    ]
    write_table(Path("table.csv"), rows)
    for photo in range(count // 5):
        Image.fromarray(rng.integers(0, 255, (8, 8, 3), np.uint8)).resize((128, 96)).save(f"{photo}.jpg")
    vocabulary = [*generated.WORDS, *map(str, range(30_000 * scale - len(generated.WORDS)))]
    vectors, as_text = (generated.write_word_vectors(Path(name), vocabulary) for name in ("vectors.bin", "vectors.txt"))
    data, cpu = ["table.csv", f"--data.image_encoder={BACKBONE}", f"--data.text_encoder={vectors}"], torch.device("cpu")
    brief = {"trainer.max_epochs": 1, "wandb": False, "blind_baseline": False}

    def command(*arguments):
        return partial(cli.main, list(arguments))

    def fit(recipe, *options):
        return command(
            "fit", *data, f"--config=conf/{recipe}.yaml", *(f"--{o}={v}" for o, v in brief.items()), *options
        )

    yield "load binary word vectors (30,000)", lambda: words.pretrained_vectors(vectors, [])
    yield "load word vectors as text (30,000)", lambda: words.pretrained_vectors(as_text, [])
    yield "preview", command("preview", "table.csv")
    VQAModule(MLP()).build(VQAData("table.csv", None, BACKBONE, vectors), cpu)
    yield "fit the MLP, one epoch", fit("mlp", "--out=mlp")
    options = brief | {"data.image_encoder": BACKBONE, "data.text_encoder": vectors}
    yield "the same through train()", lambda: train("table.csv", "mlp", options)
    yield "the same in three folds", fit("mlp", "--folds=3")
    yield "fit the decoder, one epoch", fit("lstm", "--model.network.head=decoder", "--out=decoder")
    for model in ("mlp", "decoder"):
        yield f"evaluate the {model}", command("evaluate", model, "--splits", "all")
    yield "predict a table", command("predict", "mlp", "--table=table.csv")
    columns = [[row[name] for row in rows] for name in ("image", "question", "choices")]
    yield "answer_batch", lambda: from_pretrained("mlp").answer_batch(*columns)
    yield "report", command("report", "mlp")
    yield "audit, two epochs a probe", command("audit", *data, "--epochs=2")
    kcnn, photos = EncoderSpec.parse(f"{BACKBONE},kcnn").pinned(), [f"{photo}.jpg" for photo in range(3 * scale)]
    yield "KCNN, 240 patches a photo (3 photos)", lambda: encode_images(FolderImages(Path()), photos, kcnn, cpu)
    yield "KCNN fit (200 photos)", lambda: FisherPooling.fit(rng.random((200 * scale, 8, 512)).astype(np.float16))


def start_up_times():
    """Whole commands in new processes, on the small input, which is mostly their imports."""
    asked = ["--image=0.jpg", "--question=w1z", "--choices", "w2z", "w3z"]
    commands = ["--help"], ["preview", "table.csv"], ["compare", "."], ["report", "mlp"]
    commands += ["predict", "mlp", *asked], ["evaluate", "mlp"]
    for command in commands:
        call = partial(subprocess.check_output, [sys.executable, "-m", "lightning_vqa", *command])
        yield command[0], median(seconds(call) for _ in range(3))
    answers = (float(subprocess.check_output([sys.executable, "-c", FIRST_ANSWER])) for _ in range(3))
    yield "from_pretrained and answer, after importing torch and timm", median(answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scales", nargs="*", type=int, default=[1, 10], help="Thousands of questions.")
    times, start_ups, scales = {}, [], parser.parse_args().scales
    for scale in scales:
        with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
            os.environ["LIGHTNING_VQA_CACHE"] = f"{folder}/cache"
            for name, call in calls(scale):
                times.setdefault(name, []).append(f"{seconds(call):.1f}")
            if scale == 1:
                start_ups = [[name, f"{taken:.2f}"] for name, taken in start_up_times()]
    rows = [[name, *own] for name, own in times.items()]
    print(format_table(["call", *(f"{1000 * scale:,} questions, s" for scale in scales)], rows), end="\n\n")
    print(format_table(["new process", "s"], start_ups))


if __name__ == "__main__":
    main()

"""Extracts one folder's features three ways: unbroken, killed ten times, and shared by three processes."""

import multiprocessing
import os
import random
import sys
import time
from pathlib import Path

import numpy as np
import torch

from lightning_vqa.data.catalogue import Catalogue
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.sources import Table

folder = Path(sys.argv[1])
encoder = ImageEncoder(EncoderSpec.parse(sys.argv[2]).pinned(), torch.device("cpu"))
encoder.load()
encoder.bytes_per_image = lambda: 0
catalogue = Catalogue(Table(), folder / "data", choices=False)


def extract(name):
    os.environ["LIGHTNING_VQA_CACHE"] = str(folder / name)
    seen, encode = [], encoder.encode
    encoder.encode = lambda images: seen.extend(images) or encode(images)
    features = catalogue.encode(encoder, np.arange(len(catalogue.corpus)), False)["pooled"]
    (folder / f"{name}-{os.getpid()}.count").write_text(str(len(seen)))
    np.save(folder / f"{name}.npy", features.of(catalogue.corpus.image))


def start(name):
    process = multiprocessing.get_context("fork").Process(target=extract, args=[name])
    process.start()
    return process


def cached_bytes():
    return sum(path.stat().st_size for path in folder.glob("killed/features/*/keys"))


start("unbroken").join()
kills, moments = 0, random.Random(0)
for _ in range(10):
    before, process = cached_bytes(), start("killed")
    while cached_bytes() == before and process.is_alive():
        time.sleep(0.001)
    time.sleep(moments.uniform(0, 0.02))
    process.kill()
    process.join()
    kills += process.exitcode == -9
print(kills, "kills")
start("killed").join()
for process in [start("shared") for _ in range(3)]:
    process.join()

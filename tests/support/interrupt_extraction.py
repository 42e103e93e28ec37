"""Extracts one folder's features three ways: unbroken, killed ten times, and shared by three processes."""

import multiprocessing
import os
import random
import sys
import time
from pathlib import Path

import numpy as np
import torch

from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features import images
from lightning_vqa.sources.images import FolderImages

folder = Path(sys.argv[1])
encoder = ImageEncoder(EncoderSpec.parse(sys.argv[2]).pinned(), torch.device("cpu"))
encoder.load()
images.ImageEncoder = lambda *_: encoder  # Loaded once, before the forks.
names = sorted(path.name for path in (folder / "images").iterdir())


def extract(name):
    os.environ["LIGHTNING_VQA_CACHE"] = str(folder / name)
    seen, encode = [], encoder.encode
    encoder.encode = lambda views: seen.extend(views) or encode(views)
    features = images.encode_images(FolderImages(folder / "images"), names, encoder.spec, encoder.device).features
    (folder / f"{name}-{os.getpid()}.count").write_text(str(len(seen)))
    np.save(folder / f"{name}.npy", features["pooled"].of(np.arange(len(names))))


def start(name):
    process = multiprocessing.get_context("fork").Process(target=extract, args=[name])
    process.start()
    return process


def cached_bytes():
    return sum(path.stat().st_size for path in folder.glob("killed/features/timm*/keys"))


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

"""Image features and answering, side by side. Each comparison gives the baseline's seconds, then the product's."""

import itertools

import datasets
import generated
import numpy as np
import plain
import torch
from gensim.models import KeyedVectors

from lightning_vqa.data.catalogue import Catalogue
from lightning_vqa.data.module import VQAData
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.hardware import half_precision
from lightning_vqa.inference.folder import Trained
from lightning_vqa.inference.model import VQAModel
from lightning_vqa.networks import MLP
from lightning_vqa.sources import Columns, Hub, Table
from lightning_vqa.tables.writing import write_table

PHOTOS = 2048 if plain.DEVICE.type == "cuda" else 64


def photo_table(folder):
    folder.mkdir(exist_ok=True)
    rng, paths = np.random.default_rng(0), [folder / f"{photo}.jpg" for photo in range(PHOTOS)]
    for path in paths:
        path.write_bytes(generated.jpeg(rng))
    write_table(
        folder / "table.csv", [{"image": p.name, "question": "w1z", "choices": "a|b", "answer": "a"} for p in paths]
    )
    return paths


def from_cold_cache(setup, source, root, spec=generated.ENCODER):
    """A function that reads the source and encodes its images. Like the baseline's, its network is loaded already."""
    encoder = ImageEncoder(EncoderSpec.parse(spec), plain.DEVICE)
    encoder.load()

    def extract():
        with setup.empty_cache():
            catalogue = Catalogue(source, root, choices=False)
            features = catalogue.encode(encoder, np.arange(len(catalogue.corpus)), skip_bad_images=False)
            return torch.from_numpy(features["pooled"].of(catalogue.corpus.image)).float()

    return extract


def features(setup):
    paths, network = photo_table(setup.folder / "photos"), plain.backbone()
    ours = from_cold_cache(setup, Table(), paths[0].parent)
    return *setup.alternate(lambda: plain.extract(network, paths, plain.stack_files), ours), f"{PHOTOS} photos"


def features_half(setup):
    paths, network = photo_table(setup.folder / "photos"), plain.backbone()
    ours = from_cold_cache(setup, Table(), paths[0].parent, f"{generated.ENCODER},half")
    half = half_precision(plain.DEVICE)
    return *setup.alternate(lambda: plain.extract(network, paths, plain.stack_files, half), ours), f"both in {half}"


def hub_features(setup):
    rng, root, photos = np.random.default_rng(1), setup.folder / "repo", PHOTOS // 2
    contents = [generated.jpeg(rng) for _ in range(photos)]
    ids = [int(row / 5.3) for row in range(int(photos * 5.3))]  # As in VQA v2's validation split.
    rows = [{"image_id": i, "image": {"bytes": contents[i], "path": None}, "question": "q", "answer": "a"} for i in ids]
    table = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())
    for shard in range(2):
        table.shard(2, shard).to_parquet(root / f"data/train-{shard:05}-of-00002.parquet")
    network = plain.backbone()

    def baseline():
        plain.extract(
            network, datasets.load_dataset(str(root), split="train", streaming=True).decode(False), plain.stack_rows
        )

    ours = from_cold_cache(setup, Hub(columns=Columns(image_id="image_id")), root)
    return *setup.alternate(baseline, ours), f"{len(rows)} rows of {photos} photos"


def same_photo(setup):
    path = photo_table(setup.folder / "photos")[0]
    data, network = VQAData(Table(), path.parent, generated.ENCODER, setup.vectors), MLP()
    data.build(network.needs, plain.DEVICE)
    network.build(data.shapes)
    ours = VQAModel(Trained(network, data.shapes, data.preprocessing), plain.DEVICE)
    vectors, backbone = KeyedVectors.load_word2vec_format(setup.vectors, binary=True), plain.backbone()
    model = plain.TripletMLP(torch.empty(1, 2048), torch.empty(1, 300)).to(plain.DEVICE).eval()
    texts = itertools.cycle(generated.sentences(np.random.default_rng(2), 5000, 4))

    def ask(answer):
        return lambda: answer(path, next(texts), [next(texts) for _ in range(4)])

    ours.answer(path, "w1z", ["a", "b"])
    sides = ask(lambda *asked: plain.answer(backbone, model, vectors, *asked)), ask(ours.answer)
    return *setup.alternate(*sides, repeats=15), "one question, four choices"

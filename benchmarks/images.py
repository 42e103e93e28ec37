"""Image features and answering, side by side."""

import itertools

import datasets
import generated
import numpy as np
import plain
import torch
from gensim.models import KeyedVectors

from lightning_vqa import VQAData, VQAModel, VQAModule
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.ingestion import Ingestion
from lightning_vqa.networks import MLP
from lightning_vqa.sources import Columns, Hub, Table
from lightning_vqa.tables.writing import write_table

PHOTOS = 2048 if plain.DEVICE.type == "cuda" else 64


def photo_table(folder, count=PHOTOS):
    folder.mkdir(exist_ok=True)
    rng, paths = np.random.default_rng(0), [folder / f"{photo}.jpg" for photo in range(count)]
    for path in paths:
        path.write_bytes(generated.jpeg(rng))
    rows = [{"image": path.name, "question": "w1z", "choices": ["w2z", "w3z"], "answer": "w2z"} for path in paths]
    write_table(folder / "table.csv", rows)
    return paths


def backbone():
    generated.write_backbone_weights()
    return plain.backbone()


def from_cold_cache(setup, source, root, spec=generated.ENCODER):
    """A function that reads the source and encodes its images. Like the baseline's, its network is loaded already."""
    encoder = ImageEncoder(EncoderSpec.parse(spec), plain.DEVICE)
    encoder.load()

    def extract():
        with setup.empty_cache():
            table = Corpus.read(source, root, choices=False).table
            ingestion = Ingestion(source.images(root), table.image_names, encoder)
            return ingestion.features(ingestion.run())["pooled"].of(table.image)

    return extract


def features(setup, spec=generated.ENCODER):
    paths, network = photo_table(setup.folder / "photos"), backbone()
    ours = from_cold_cache(setup, Table(), paths[0].parent, spec)
    times = setup.alternate(lambda: plain.extract(network, paths, plain.stack_files), ours)
    return *times, f"{PHOTOS} photos; the baseline is all in {plain.HALF or torch.float32}"


def features_half(setup):
    return features(setup, f"{generated.ENCODER},half")


def hub_features(setup):
    rng, root, photos = np.random.default_rng(1), setup.folder / "repo", PHOTOS // 2
    contents = [generated.jpeg(rng) for _ in range(photos)]
    ids = [int(row / 5.3) for row in range(int(photos * 5.3))]  # As in VQA v2's validation split.
    rows = [{"image_id": i, "image": {"bytes": contents[i], "path": None}, "question": "q", "answer": "a"} for i in ids]
    table = datasets.Dataset.from_list(rows).cast_column("image", datasets.Image())
    for shard in range(2):
        table.shard(2, shard).to_parquet(root / f"data/train-{shard:05}-of-00002.parquet")
    network = backbone()

    def baseline():
        streamed = datasets.load_dataset(str(root), split="train", streaming=True).decode(False)
        distinct = {row["image_id"]: row["image"]["bytes"] for row in streamed}
        plain.extract(network, list(distinct.values()), plain.stack_files)

    ours = from_cold_cache(setup, Hub(columns=Columns(image_id="image_id")), root)
    return *setup.alternate(baseline, ours), f"{len(rows)} rows of {photos} photos, each of which both encode once"


def same_photo(setup):
    path, network, module = photo_table(setup.folder / "few", 8)[0], backbone(), VQAModule(MLP())
    module.build(VQAData(path.parent, None, generated.ENCODER, setup.vectors), plain.DEVICE)
    ours = VQAModel(module.trained, plain.DEVICE)
    theirs = plain.Answerer(network, KeyedVectors.load_word2vec_format(setup.vectors, binary=True))
    texts = itertools.cycle(generated.sentences(np.random.default_rng(2), 5000, 4))

    def ask(model):
        return lambda: model.answer(path, next(texts), [next(texts) for _ in range(4)])

    return *setup.alternate(ask(theirs), ask(ours), repeats=31), "one question; both remember the photo's features"

"""Made-up data of real shapes, for timing. Nothing can be learned from it."""

import io
import json
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image

from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.store import Store
from lightning_vqa.features.survey import Surveys, describe
from lightning_vqa.files import digest
from lightning_vqa.sources import Source
from lightning_vqa.sources.images import FileImages, ZipImages

ENCODER = "torchvision/resnet101,crop"
WORDS = [f"w{number:x}z" for number in range(12_000)]


def sentences(rng, count, mean_length):
    lengths = 1 + rng.poisson(mean_length - 1, count)
    words = np.array(WORDS, object)[(rng.zipf(1.2, lengths.sum()) - 1) % len(WORDS)]
    return [" ".join(part) for part in np.split(words, lengths.cumsum()[:-1])]


def ten_answers(rng, count):
    """Indices of short answers, on which people agree about as often as in VQA."""
    common, own = (rng.zipf(1.3, shape) % 3000 for shape in ((count, 1), (count, 10)))
    return np.where(rng.random((count, 10)) < 0.75, common, own)


class NamesAsImages(FileImages):
    def locator(self, name):
        return name

    def content(self, name):
        return name.encode()


@dataclass
class Generated(Source):
    """Visual7W's shape with choices (three-word answers, hardly any repeated), and VQA v2's without."""

    count: int
    per_photo: float

    title = "Generated"
    image_encoder = ENCODER

    def rows(self, root, choices):
        rng = np.random.default_rng(0)
        options, humans = sentences(rng, 4 * self.count, 3), ten_answers(rng, self.count)
        for row, question in enumerate(sentences(rng, self.count, 6.2)):
            offered = options[4 * row : 4 * row + 4]
            yield {
                "split": "val" if row < 16 else "train",
                "id": str(row),
                "image": f"photo {int(row / self.per_photo)}",
                "question": question,
                "choices": offered,
                "label": 0,
                "answers": offered[:1] if choices else [WORDS[answer] for answer in humans[row]],
            }

    def version(self, root, choices):
        return 0

    def images(self, root):
        return NamesAsImages()


def cache_features(images, names, encoder=ENCODER, width=2048):
    """Write random features straight to the cache, as if these images had been encoded."""
    surveys, features = Surveys(), Store(EncoderSpec.parse(encoder).cache_name("pooled"))
    block = np.random.default_rng(0).random((10_000, width), np.float32).astype(np.float16)
    for start in range(0, len(names), len(block)):
        part = names[start : start + len(block)]
        keys = [digest(name) for name in part]
        features.add(keys, block[: len(part)])
        surveys.add([digest(images.locator(name)) for name in part], np.stack([describe(key, None) for key in keys]))


def write_word_vectors(path, words=WORDS):
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(300)
    vectors.add_vectors(words, np.random.default_rng(0).standard_normal((len(words), 300), np.float32))
    vectors.save_word2vec_format(str(path), binary=path.suffix == ".bin")
    return str(path)


@cache
def write_backbone_weights():
    """Untrained ResNet-101 weights where torchvision looks for them: they take as long as trained ones."""
    folder = Path(torch.hub.get_dir(), "checkpoints")
    folder.mkdir(parents=True, exist_ok=True)
    network = torchvision.models.resnet101()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.randn(4, 3, 224, 224))  # Real statistics keep the activations in range.
    torch.save(network.state_dict(), folder / Path(torchvision.models.ResNet101_Weights.IMAGENET1K_V1.url).name)


def jpeg(rng):
    """640 x 480, and about as many bytes as a COCO photo."""
    smooth = Image.fromarray(rng.integers(40, 215, (60, 80, 3), np.uint8)).resize((640, 480), Image.Resampling.BICUBIC)
    noisy = (np.asarray(smooth) + rng.normal(0, 9, (480, 640, 1))).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def write_vqa_v2(root, questions, photos):
    """VQA v2's official files, given each subset's numbers of questions and of photos, with features cached."""
    rng = np.random.default_rng(0)
    root.mkdir(parents=True, exist_ok=True)
    for subset, count in questions.items():
        images = (np.arange(count) * photos[subset] // count).tolist()
        short = subset[:-4].title()
        asked = (
            {"question_id": row, "image_id": images[row], "question": text}
            for row, text in enumerate(sentences(rng, count, 6.2))
        )
        _write_list(
            root / f"v2_Questions_{short}_mscoco.zip",
            f"v2_OpenEnded_mscoco_{subset}_questions.json",
            "questions",
            asked,
        )
        if short == "Test":
            dev = ({"question_id": row, "image_id": images[row], "question": "w1z"} for row in range(count // 4))
            _write_list(
                root / "v2_Questions_Test_mscoco.zip",
                "v2_OpenEnded_mscoco_test-dev2015_questions.json",
                "questions",
                dev,
            )
        else:
            answered = (
                {
                    "question_id": row,
                    "answer_type": "other",
                    "multiple_choice_answer": WORDS[answers[0]],
                    "answers": [{"answer": WORDS[answer]} for answer in answers.tolist()],
                }
                for row, answers in enumerate(ten_answers(rng, count))
            )
            _write_list(
                root / f"v2_Annotations_{short}_mscoco.zip",
                f"v2_mscoco_{subset}_annotations.json",
                "annotations",
                answered,
            )
        names = [f"{subset}/COCO_{subset}_{image:012}.jpg" for image in range(photos[subset])]
        with zipfile.ZipFile(root / f"{subset}.zip", "w") as archive:
            for name in names:
                archive.writestr(name, name)
        cache_features(ZipImages(root / f"{subset}.zip"), names)


def _write_list(path, member, field, records):
    with zipfile.ZipFile(path, "a") as archive, io.TextIOWrapper(archive.open(member, "w", force_zip64=True)) as file:
        file.write(f'{{"{field}": [')
        file.writelines(("," if number else "") + json.dumps(record) for number, record in enumerate(records))
        file.write("]}")

"""Tuning SmolVLM-256M and scoring choices with it, beside transformers and peft. Neither side is timed loading it."""

import tempfile
from contextlib import contextmanager, nullcontext
from itertools import count, cycle, groupby, islice
from operator import itemgetter
from pathlib import Path
from statistics import median

import generated
import numpy as np
import plain
import torch
from lightning.pytorch import Callback
from training import HALVES

from lightning_vqa import VQAData, VQAModule
from lightning_vqa.chunking import chunks
from lightning_vqa.data.splits import Splits
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.features.ingestion import Ingestion
from lightning_vqa.networks import VLM
from lightning_vqa.tables.writing import write_table
from lightning_vqa.training.trainers import make_trainer

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
BATCH_SIZE, MORE_BATCHES = (64, 4) if plain.DEVICE.type == "cuda" else (16, 1)
AS_IN_DAQUAR, AS_IN_VISUAL7W = (8, 9), (5,)  # Questions a photo.


def real_photos(setup):
    """Each DAQUAR photo's bytes, with its questions and answers."""
    data = VQAData(setup.sample("daquar-small.zip"))
    images, rows = data.source.images(data.root), data.corpus.table.arrow.to_pylist()
    for name, own in groupby(sorted(rows, key=itemgetter("image")), itemgetter("image")):
        ((_, content),) = images.read([name])
        yield content, [(row["question"], row["answers"][0]) for row in own]


def made_up_photos():
    """The same, with texts of DAQUAR's lengths."""
    rng = np.random.default_rng(0)
    for _ in count():
        questions = [f"{text}?" for text in generated.sentences(rng, 9, 9)]
        yield generated.jpeg(rng), list(zip(questions, generated.sentences(rng, 9, 1.3), strict=True))


def write_rows(setup, folder, questions, per_photo, choices):
    """A table of so many questions. Its wrong choices are other questions' answers."""
    photos, rows = made_up_photos() if setup.random_vlm else real_photos(setup), []
    for number, wanted in enumerate(cycle(per_photo)):
        content, pairs = next(photo for photo in photos if len(photo[1]) >= wanted)
        (path := folder / f"{number}.jpg").write_bytes(content)
        rows += [{"image": str(path), "question": question, "answer": answer} for question, answer in pairs[:wanted]]
        if len(rows) >= questions:
            break
    rows, answers = rows[:questions], cycle(dict.fromkeys(row["answer"] for row in rows))
    for row in rows if choices else ():
        row["choices"] = [row["answer"], *islice((answer for answer in answers if answer != row["answer"]), 3)]
    write_table(folder / "table.jsonl", rows)
    return rows


class Clock(Callback):
    def __init__(self):
        self.epochs = []

    def on_train_epoch_start(self, trainer, module):
        self.start = plain.now()

    def on_train_epoch_end(self, trainer, module):
        self.epochs.append(plain.now() - self.start)


class Sides:
    """The product and the baseline, loaded and warmed up, with the same questions."""

    def __init__(self, setup, questions, per_photo, choices):
        from plain_vlm import PlainVLM

        folder, self.setup = Path(tempfile.mkdtemp(dir=setup.folder)), setup
        self.rows = write_rows(setup, folder, questions, per_photo, choices)
        data = VQAData(folder / "table.jsonl", batch_size=BATCH_SIZE, same_photo=16)
        self.data = data.with_splits(Splits(dict.fromkeys(("train", "val"), np.arange(questions))))
        network = VLM(MODEL, question_weight=0).settled(choices)  # Both sides learn the answers alone.
        self.baseline, self.module = PlainVLM(network, HALVES[setup.precision]), VQAModule(network, learning_rate=4e-4)
        self.baseline.train(self.sequences(self.rows[:1]))
        self.encoding_seconds = self._encode(ImageEncoder(network.base_model, plain.DEVICE))
        self.module.build(self.data)
        self.note = f"{questions} questions on {len(data.corpus.table.image_names)} photos"

    def sequences(self, rows):
        """The baseline's batches: one sequence for each answer or choice."""
        asked = [
            (row["image"], [(row["question"], answer)])
            for row in rows
            for answer in row.get("choices", [row["answer"]])
        ]
        return [self.baseline.batch(part) for part in chunks(asked, BATCH_SIZE)]

    def our_epochs(self, epochs):
        """The seconds of each epoch."""
        options = {"max_epochs": epochs, "limit_val_batches": 0, "enable_progress_bar": False}
        make_trainer([clock := Clock()], precision=self.setup.precision, **options).fit(self.module, self.data)
        return clock.epochs

    @torch.inference_mode()
    def our_scores(self):
        half, size = HALVES[self.setup.precision], VLM.questions_at_once
        batcher = self.module.prepared(self.data).batcher
        self.module.to(plain.DEVICE).eval()
        with torch.autocast(plain.DEVICE.type, half, enabled=half is not None):
            parts = chunks(range(len(self.rows)), size)
            return torch.cat([self.module(batcher.batch(np.array(part))).logits for part in parts]).cpu()

    def _encode(self, encoder):
        """The seconds that it takes to read, decode, encode and store the photos."""
        encoder.encode([encoder.prepare(Path(self.rows[0]["image"]).read_bytes())])
        images, names = self.data.source.images(self.data.root), self.data.corpus.table.image_names
        return plain.seconds(Ingestion(images, names, encoder).run)


@contextmanager
def sides(setup, batches, per_photo, choices=False):
    import random_vlm

    model = random_vlm.in_place_of(MODEL, setup.folder / "hub") if setup.random_vlm else nullcontext()
    with setup.empty_cache(), model:
        yield Sides(setup, batches * MORE_BATCHES * BATCH_SIZE, per_photo, choices)


def warm_epoch(both, batches):
    return plain.seconds(lambda: both.baseline.train(batches)), median(both.our_epochs(3)), both.note


def vlm_epoch(setup):
    with sides(setup, 3, AS_IN_DAQUAR) as both:
        return warm_epoch(both, both.sequences(both.rows))


def vlm_epoch_one_question(setup):
    with sides(setup, 1, (1,)) as both:
        return warm_epoch(both, both.sequences(both.rows))


def vlm_epoch_conversations(setup):
    """The baseline holds each photo's questions in one conversation, where each sees the answers before it."""
    with sides(setup, 3, AS_IN_DAQUAR) as both:
        by_photo = groupby(both.rows, itemgetter("image"))
        conversations = [(photo, [(row["question"], row["answer"]) for row in own]) for photo, own in by_photo]
        return warm_epoch(both, [both.baseline.batch(part) for part in chunks(conversations, BATCH_SIZE // 8)])


def vlm_run(setup):
    with sides(setup, 2, AS_IN_DAQUAR) as both:
        batches = 3 * both.sequences(both.rows)
        ours = both.encoding_seconds + sum(both.our_epochs(3))
        return plain.seconds(lambda: both.baseline.train(batches)), ours, f"three epochs of {both.note}"


def vlm_choices(setup, sharing=1):
    with sides(setup, 1, AS_IN_VISUAL7W, choices=True) as both:
        batches, _ = both.sequences(both.rows), both.our_scores()
        ours = both.encoding_seconds + plain.seconds(both.our_scores)
        return plain.seconds(lambda: both.baseline.score(batches, sharing)), ours, both.note


def vlm_choices_shared_photo(setup):
    """The baseline encodes a question's photo once for its four choices."""
    return vlm_choices(setup, sharing=4)

"""The LightningDataModule: any source, through the feature cache, to batches."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from lightning.pytorch.utilities import rank_zero_only

from lightning_vqa.chunking import even_parts
from lightning_vqa.data import fitting
from lightning_vqa.data.banks import Features, TextBank
from lightning_vqa.data.batches import Batcher
from lightning_vqa.data.catalogue import Catalogue
from lightning_vqa.data.preprocessing import Preprocessing, Scaling
from lightning_vqa.data.sampling import EvaluationLoader, TrainingLoader
from lightning_vqa.data.splits import Splits, Splitter
from lightning_vqa.data.summary import describe
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError, require
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.networks.batch import Batch, Needs, Shapes, Texts
from lightning_vqa.sources import EasyVQA, Source

EVALUATION_BATCH_SIZE = 1024
_WITNESSES = 64


def run_seed() -> int:
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


class VQAData(LightningDataModule):
    """Questions, images and the encoders that turn them into features.

    Args:
        source: The data set. By default easy-VQA.
        root: The folder (or table) that holds its files. By default they are downloaded.
        image_encoder: A frozen backbone, such as timm/resnet50.a1_in1k. By default the source's.
        text_encoder: google-news, train, a word2vec or GloVe file, a Hub encoder, or a list. By default the source's.
        image_scaling: Image vectors get unit length, after nothing, centring or standardising on the training split.
        batch_size: Questions a step, over all devices together.
        train_on_val: The share of val's photos to train on as well.
        skip_bad_images: Go on without unreadable images. Their questions count as wrong.
    """

    def __init__(
        self,
        source: Source | None = None,
        root: str | Path | None = None,
        image_encoder: str | None = None,
        text_encoder: list[str] | str | None = None,
        image_scaling: Scaling = "standard",
        batch_size: int = 256,
        train_on_val: float = 0.0,
        skip_bad_images: bool = False,
    ) -> None:
        super().__init__()
        self.source = source or EasyVQA()
        self.root = Path(root).expanduser() if root else None
        if self.root and not self.root.exists():
            raise UserError(f"--data.root {root} does not exist.")
        if batch_size < 1 or not 0 <= train_on_val < 1:
            raise UserError("--data.batch_size must be positive, and --data.train_on_val at least 0 and below 1.")
        self.image_encoder = image_encoder
        self.text_encoders = [text_encoder] if isinstance(text_encoder, str) else text_encoder or []
        self.image_scaling = image_scaling
        self.batch_size = batch_size
        self.train_on_val = train_on_val
        self.skip_bad_images = skip_bad_images
        self.saved: Preprocessing | None = None  # A saved model's, to evaluate or fine-tune with.
        self.evaluated: Sequence[str] | None = None  # With no training, the only splits to encode.
        self.is_built = False

    def setup(self, stage: str) -> None:
        # Not in `prepare_data`, so that every rank shares the work and none waits in a collective.
        assert self.trainer
        if not self.is_built:
            self.build(self._needs, self.trainer.strategy.root_device)

    def build(self, needs: Needs, device: torch.device, split: Callable[[Splitter], Splits] | None = None) -> None:
        """Read, split, encode and fit what a network with these needs takes."""
        names = self.text_encoders or ([] if self.saved else [self.source.text_encoder])
        fitting.check_text_encoders(names, needs)
        self.catalogue = Catalogue(self.source, self.root, needs.choices)
        self.corpus, self.scoring = self.catalogue.corpus, self.source.scoring(needs.choices)
        fitter, spec = fitting.Fitter(self.corpus, needs, device), self._image_spec(needs)
        features = self._split_and_encode(ImageEncoder(spec, device) if spec else None, split)
        self.photos, self.readable = self.catalogue.photos(), self.catalogue.readable
        self._trainable = self.readable & (self.corpus.label >= 0 if needs.choices else self.corpus.labelled)
        rank_zero_only(print)(describe(self.source.title, self.corpus, self.splits, self.photos, self.readable))
        self._fit(fitter, replace(self.saved or Preprocessing(), image_encoder=spec), names, features)
        self.is_built = True

    def _split_and_encode(
        self, encoder: ImageEncoder | None, split: Callable[[Splitter], Splits] | None
    ) -> dict[str, Features]:
        catalogue = self.catalogue

        def encode(rows: np.ndarray) -> dict[str, Features]:
            return catalogue.encode(encoder, rows, self.skip_bad_images) if encoder else {}

        if self.evaluated:
            self.splits = self._evaluated_splits(catalogue.splitter)
            return encode(np.concatenate([self.splits.rows[name] for name in self.evaluated]))
        features = encode(np.arange(len(self.corpus)))  # Splitting needs the images' digests, which this gives too.
        self.splits = split(catalogue.splitter) if split else catalogue.splitter.split(self.train_on_val)
        return features

    def _fit(
        self, fitter: fitting.Fitter, start: Preprocessing, text_encoders: list[str], features: dict[str, Features]
    ) -> None:
        training, splitter = None if self.evaluated else self.training_rows, self.catalogue.splitter
        fitted = self.preprocessing = fitter.fit_texts(start, text_encoders, training)
        if training is not None and "" in splitter.published():
            fitted.witnesses = np.unique(splitter.groups[training])[:_WITNESSES].tolist()
        images = fitter.fit_images(fitted, features, self.catalogue.digests, training, self.image_scaling)
        self.batcher = Batcher(fitter.questions, fitter.text_bank(fitted), images, fitted.answers)

    @property
    def training_rows(self) -> np.ndarray:
        if "train" not in self.splits.rows:
            raise UserError(f"The data has no train split, only: {', '.join(self.splits.rows)}.")
        rows = self.splits.rows["train"]
        if not self._trainable[rows].any():
            raise UserError("No training question has both an answer and a readable image.")
        return rows[self._trainable[rows]]

    @property
    def shapes(self) -> Shapes:
        fitted, images = self.preprocessing, self.batcher.images
        names = [name.partition(",")[0] for name in fitted.text_encoder_names]
        paired = fitted.image_encoder and fitted.image_encoder.name in names
        return Shapes(
            image=images.features["pooled"].rows.shape[-1] if images else 0,
            patch=images.features["grid"].rows.shape[-1] if images and "grid" in images.features else 0,
            texts=self.batcher.texts.widths,
            paired_text=names.index(fitted.image_encoder.name) if paired and fitted.image_encoder else None,
            words=len(fitted.vocabulary),
            answers=len(fitted.answers.entries) if fitted.answers else 0,
            training_questions=len(self.training_rows),
        )

    def priming(self, needs: Needs, device: torch.device) -> tuple[Iterator[Batch], Texts | None]:
        """What `Network.prime` takes."""
        rows, rng, answers = self.training_rows, np.random.default_rng(0), self.preprocessing.answers
        batches = (self.batcher.batch(part, needs, rng) for part in even_parts(rows, EVALUATION_BATCH_SIZE))
        if not needs.answer_vectors or not answers:
            return batches, None
        bank = TextBank(answers.entries, self.preprocessing, partial(encode_texts, device=device))
        return batches, bank.gather(np.arange(len(answers.entries)), needs)

    def train_dataloader(self) -> TrainingLoader:
        trainer = self.trainer
        assert trainer
        arguments = self._make_batch, self.training_rows, self.photos, self.batch_size
        return TrainingLoader(
            *arguments, trainer.global_rank, trainer.world_size, run_seed(), lambda: trainer.current_epoch
        )

    def val_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader(self.splits.rows["val"])

    def predict_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader(np.concatenate([self.splits.rows[name] for name in self.held_out]))

    @property
    def held_out(self) -> Sequence[str]:
        return self.evaluated or [name for name in self.splits.rows if name != "train"]

    @property
    def _needs(self) -> Needs:
        return self.trainer.lightning_module.network.needs  # type: ignore[union-attr, return-value]

    def _make_batch(self, rows: np.ndarray, rng: np.random.Generator | None) -> Batch:
        return self.batcher.batch(rows, self._needs, rng)

    def _evaluation_loader(self, rows: np.ndarray) -> EvaluationLoader:
        assert self.trainer
        size = EVALUATION_BATCH_SIZE // 4 if self._needs.grid else EVALUATION_BATCH_SIZE
        return EvaluationLoader(
            self._make_batch, rows, self.photos, size, self.trainer.global_rank, self.trainer.world_size
        )

    def _image_spec(self, needs: Needs) -> EncoderSpec | None:
        if not needs.image:
            return None
        if not self.corpus.image_names:
            self.source.images(self.root)  # Says why there are none.
        if self.saved and self.saved.image_encoder:
            fitting.check_image_encoder(self.saved.image_encoder, self.image_encoder)
            return self.saved.image_encoder
        spec = EncoderSpec.parse(self.image_encoder or self.source.image_encoder)
        if spec.kcnn:
            require("sklearn")  # Now, and not after every image has been encoded.
        if needs.grid and not spec.grid:
            raise UserError(
                f"This network attends over patches, so add `,grid=7` to {spec}, or turn its attention off."
            )
        return replace(spec, grid=spec.grid * needs.grid).pinned()

    def _evaluated_splits(self, splitter: Splitter) -> Splits:
        assert self.evaluated
        is_new_table = "" in splitter.published() and not (
            self.saved and np.isin(self.saved.witnesses, splitter.groups).any()
        )
        if "all" in self.evaluated or is_new_table:
            self.evaluated = ["all"]
            return Splits({"all": np.arange(len(self.corpus))})
        splits = splitter.split(self.train_on_val)
        present = [name for name in splits.rows if name in self.evaluated]
        if not present:
            raise UserError(f"The data has no split {' or '.join(self.evaluated)}, only: {', '.join(splits.rows)}.")
        self.evaluated = present
        return splits

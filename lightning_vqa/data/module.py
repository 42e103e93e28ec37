"""The LightningDataModule."""

from copy import copy
from functools import cached_property
from typing import Any, Literal

import numpy as np
from lightning.pytorch import LightningDataModule

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.preprocessing import Scaling
from lightning_vqa.data.sampling import Loader, TrainingLoader
from lightning_vqa.data.splits import Splits, standard_splits
from lightning_vqa.data.summary import describe
from lightning_vqa.errors import UserError
from lightning_vqa.networks import Network
from lightning_vqa.sources import EasyVQA, Source, find_source

_SMALLEST_BATCH = 8


class VQAData(LightningDataModule):
    """Questions and images, in splits. It holds nothing fitted, so any number of modules can share it.

    Args:
        source: A path, a Hub id, a DataFrame, a `Dataset`, a `DatasetDict` or a `Source`. By default easy-VQA.
        root: The folder (or table) that holds the source's files. By default they are downloaded.
        image_encoder: A frozen backbone, such as timm/resnet50.a1_in1k. By default the source's.
        text_encoder: google-news, train, a word2vec or GloVe file, a Hub encoder, or a list. By default the source's.
        image_scaling: Image vectors get unit length, after nothing, centring or standardising on the training split.
        batch_size: Questions a step, over all devices together.
        least_steps: An epoch has at least this many steps, so that a small training split gets smaller batches.
        train_on_val: The share of val's photos to train on as well.
        skip_bad_images: Go on without unreadable images. Their questions count as wrong.
        eval_batch_size: Questions in each batch of the other splits.
        same_photo: The most questions about one photo that are shuffled as one. By default up to 8, by the batch size.
        task: The task to read the data for, where its rows differ between the two. By default the one that it suits.
    """

    def __init__(
        self,
        source: Any = None,
        root: Any = None,
        image_encoder: str | None = None,
        text_encoder: list[str] | str | None = None,
        image_scaling: Scaling = "standard",
        batch_size: int = 256,
        train_on_val: float = 0.0,
        skip_bad_images: bool = False,
        eval_batch_size: int = 1024,
        least_steps: int = 1,
        task: Literal["choices", "open"] | None = None,
        same_photo: int | None = None,
    ) -> None:
        super().__init__()
        if min(batch_size, eval_batch_size, least_steps) < 1 or not 0 <= train_on_val < 1:
            raise UserError("`data.batch_size` must be positive, and `data.train_on_val` at least 0 and below 1.")
        if same_photo is not None and same_photo < 1:
            raise UserError("`data.same_photo` must be at least 1.")
        if root is None:
            self.source, self.root = find_source(EasyVQA() if source is None else source)
        elif source is None or isinstance(source, Source):
            self.source, self.root = find_source(root, source)
        else:
            raise UserError("`data.root` goes with a source such as Table(). Give a path or a table alone.")
        self.image_encoder = image_encoder
        self.text_encoders = [text_encoder] if isinstance(text_encoder, str) else text_encoder or []
        self.image_scaling = image_scaling
        self.batch_size = batch_size
        self.least_steps = least_steps
        self.train_on_val = train_on_val
        self.skip_bad_images = skip_bad_images
        self.eval_batch_size = eval_batch_size
        self.task = task
        self.same_photo = same_photo
        self.hides_images = False
        self._given_splits: Splits | None = None
        self._corpora: dict[bool, Corpus] = {}

    @cached_property
    def corpus(self) -> Corpus:
        """All of the questions."""
        return self._read(self.task == "choices" if self.task else self.source.offers_choices(self.root))

    @cached_property
    def splits(self) -> Splits:
        """The rows of `corpus` in each split."""
        return self._given_splits or standard_splits(self.corpus, self.train_on_val)

    @property
    def rows_in_use(self) -> np.ndarray:
        """The rows that are in some split."""
        if self._given_splits:
            return np.concatenate(list(self._given_splits.rows.values()))
        return np.arange(len(self.corpus.table))

    def corpus_for(self, network: Network) -> Corpus:
        """The same rows as `corpus`, read for this network's task."""
        own, ids = self._read(network.needs_choices), ["split", "id"]
        if own is not self.corpus and own.table.arrow.select(ids) != self.corpus.table.arrow.select(ids):
            task = "choices" if network.needs_choices else "open"
            raise UserError(f"This data has other rows for this network's task. Make the VQAData with task={task!r}.")
        return own

    def with_splits(self, splits: Splits) -> "VQAData":
        """The same corpus with other splits, such as a fold's."""
        other = copy(self)
        other.splits = other._given_splits = splits
        return other

    def without_images(self) -> "VQAData":
        """The same data, in which every image's features are blank."""
        other = copy(self)
        other.hides_images = True
        return other

    def describe(self) -> str:
        """A few lines on what was read, and how it is split."""
        return describe(self.corpus, self.splits)

    def setup(self, stage: str | None = None) -> None:
        """Read the questions. Images are encoded by the module, which knows what its network reads."""
        self.corpus  # noqa: B018

    def loader(self, split: str) -> Loader:
        """Any split, in a fixed order."""
        return Loader(self, split, self.eval_batch_size)

    def train_dataloader(self) -> TrainingLoader:
        """The training split, shuffled by torch's seed and the epoch."""
        fitting = max(len(self.splits["train"]) // self.least_steps, _SMALLEST_BATCH)
        return TrainingLoader(self, min(self.batch_size, fitting))

    def val_dataloader(self) -> Loader:
        """The validation split."""
        return self.loader("val")

    def test_dataloader(self) -> Loader:
        """The test split."""
        return self.loader("test")

    def predict_dataloader(self) -> Loader:
        """The test split or, with none, the validation split."""
        return self.loader("test" if "test" in self.splits else "val")

    def _read(self, choices: bool) -> Corpus:
        if choices not in self._corpora:
            self._corpora[choices] = Corpus.read(self.source, self.root, choices)
        return self._corpora[choices]

"""What every data set provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa
from tqdm.auto import tqdm

from lightning_vqa.chunking import chunks
from lightning_vqa.files import cache_folder, cached, fingerprint
from lightning_vqa.sources.images import Images

if TYPE_CHECKING:
    from datasets import Dataset

Row = dict[str, Any]
TABLE_VERSION = 1  # Part of the cache key: raise it when any source reads its files differently.
SCHEMA = pa.schema(
    {
        "split": pa.string(),  # train, val, test or test-dev; null where the source has no splits
        "id": pa.string(),
        "image": pa.string(),  # A name that the source's `Images` can read.
        "group": pa.string(),  # Rows that share it stay in one split.
        "story": pa.string(),
        "question": pa.string(),
        "choices": pa.list_(pa.string()),
        "label": pa.int16(),  # The index of the right choice.
        "answers": pa.list_(pa.string()),  # What people answered; null where the labels are withheld.
        "type": pa.string(),
    }
)


class Source(ABC):
    """A data set. `root` is the folder that holds its files, or None to fetch them."""

    title: ClassVar[str] = "Own source"
    image_encoder: ClassVar[str] = "timm/resnet50.a1_in1k"
    text_encoder: ClassVar[str] = "sentence-transformers/all-MiniLM-L6-v2"
    results_format: ClassVar[str | None] = None
    publishes_order: ClassVar[bool] = True
    own_data: ClassVar[bool] = False

    @abstractmethod
    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        """The rows of `SCHEMA`, for the multiple-choice or the open-ended task. Absent fields may be left out."""

    @abstractmethod
    def version(self, root: Path | None, choices: bool) -> object:
        """Something cheap that changes whenever `rows` would."""

    @abstractmethod
    def images(self, root: Path | None) -> Images:
        """The reader of the images. Raises `NoImages` if there are none."""

    def scoring(self, choices: bool) -> str:
        """The name of the rule that scores an answer."""
        return "exact"

    def names_identify_photos(self, root: Path | None) -> bool:
        """Whether one photo always has one name, so that splitting need not read the images."""
        return True

    def downloads(self) -> dict[str, float]:
        """What is fetched when there is no root, with rough sizes in GB."""
        return {}

    def questions(self, root: Path | None = None, choices: bool = True) -> "Dataset":
        """Every question, parsed once and then memory-mapped from the cache."""
        import datasets

        key = fingerprint(repr(self), choices, self.version(root, choices), TABLE_VERSION)
        table = cached(
            cache_folder("tables") / f"{key}.arrow",
            lambda path: _write_rows(path, self.rows(root, choices)),
            lambda path: pa.ipc.open_file(pa.memory_map(str(path))).read_all(),
        )
        return datasets.Dataset(table, fingerprint=key)


def _write_rows(path: Path, rows: Iterator[Row]) -> None:
    with pa.ipc.new_file(str(path), SCHEMA) as writer:
        for chunk in chunks(tqdm(rows, "Reading questions", unit=" rows", delay=2), 50_000):
            writer.write_batch(pa.RecordBatch.from_pylist(chunk, SCHEMA))

"""What every data set provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from lightning_vqa.chunking import chunks
from lightning_vqa.files import cache_folder, cached, fingerprint
from lightning_vqa.sources.images import Images
from lightning_vqa.tables.columns import Columns

if TYPE_CHECKING:
    from datasets import Dataset

Row = dict[str, Any]
TABLE_VERSION = 2  # Part of the cache key: raise it when any source reads its files differently.
SCHEMA = pa.schema(
    {
        "split": pa.string(),  # train, val, test or test-dev; null where the source has no splits
        "id": pa.string(),
        "image": pa.string(),  # A name that the source's `Images` can read.
        "group": pa.string(),  # Rows that share it stay in one split.
        "story": pa.string(),
        "question": pa.string(),
        "choices": pa.list_(pa.string()),
        "letters": pa.string(),  # Each choice's own letter, as "BCD", where blank options were left out; else null.
        "label": pa.int16(),  # The index of the right choice.
        "answers": pa.list_(pa.string()),  # What people answered; null where the labels are withheld.
        "type": pa.string(),
        "by": pa.map_(pa.string(), pa.string()),  # The user's columns to break scores down by, and their values.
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
    safe_options: ClassVar[tuple[str, ...]] = ()  # Never a path or a URL.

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

    def offers_choices(self, root: Path | None) -> bool:
        """Whether most questions come with choices, so that the multiple-choice task suits the data."""
        counts = pc.list_value_length(self.table(root, choices=False)["choices"]).fill_null(0)
        return 2 * pc.sum(pc.greater(counts, 1), min_count=0).as_py() >= max(len(counts), 1)

    def notes(self, root: Path | None, choices: bool | None = None) -> list[str]:
        """Sentences on how the data was read, and what was left out of the task: by default, the one that suits it."""
        return []

    @property
    def public_name(self) -> str:
        """The `class_path` to publish."""
        return type(self).__name__

    def public_options(self) -> dict[str, Any]:
        """The options that are known to be safe to publish. Of a class from outside this package, none is."""
        if not type(self).__module__.startswith(f"{__package__}."):
            return {}
        options = {name: getattr(self, name) for name in self.safe_options}
        return {name: asdict(value) if isinstance(value, Columns) else value for name, value in options.items()}

    def table(self, root: Path | None = None, choices: bool = True) -> pa.Table:
        """Every question, parsed once and then memory-mapped from the cache."""
        key = fingerprint(repr(self), choices, self.version(root, choices), TABLE_VERSION)
        return cached(
            cache_folder("tables") / f"{key}.arrow",
            lambda path: _write_rows(path, self.rows(root, choices)),
            lambda path: pa.ipc.open_file(pa.memory_map(str(path))).read_all(),
        )

    def questions(self, root: Path | None = None, choices: bool = True) -> "Dataset":
        """The table as a `datasets.Dataset`, which has no maps: there, `by` is a list of keys and values."""
        import datasets

        table = self.table(root, choices)
        pairs = pa.list_(pa.struct({"key": pa.string(), "value": pa.string()}))
        table = table.set_column(SCHEMA.get_field_index("by"), "by", table["by"].cast(pairs))
        return datasets.Dataset(table, fingerprint=fingerprint(repr(self), choices, self.version(root, choices)))


def _write_rows(path: Path, rows: Iterator[Row]) -> None:
    with pa.ipc.new_file(str(path), SCHEMA) as writer:
        for chunk in chunks(tqdm(rows, "Reading questions", unit=" rows", delay=2), 50_000):
            writer.write_batch(pa.RecordBatch.from_pylist(chunk, SCHEMA))

"""What every data set provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from lightning_vqa.chunking import chunks
from lightning_vqa.errors import UserError
from lightning_vqa.files import cache_folder, cached, fingerprint
from lightning_vqa.sources.images import Images
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.names import a_few

if TYPE_CHECKING:
    from datasets import Dataset

Row = dict[str, Any]
TABLE_VERSION = 4  # Part of the cache key: raise it when any source reads its files differently.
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


@dataclass
class Description:
    """How a source's files were read. `rows` may return one, which is then cached with the table.

    Args:
        fields: The column or columns that each field came from.
        unused_columns: The columns that play no part.
        unused_files: The tables that were found and not read.
        notes: Anything else that the user should know.
        no_images: Why the table has no images, if so.
        image_shards: The version of each sheet that holds images in its cells.
    """

    fields: dict[str, str] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    unused_files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    no_images: str | None = None
    image_shards: dict[str, str] = field(default_factory=dict)

    def sentences(self) -> list[str]:
        """The notes, and what was not used."""
        unused = {"columns": self.unused_columns, "files": self.unused_files}
        return [
            *self.notes,
            *(f"These {kind} are not used: {a_few(names)}." for kind, names in unused.items() if names),
        ]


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
        counts = pc.list_value_length(self._parsed(root, choices=False)[0]["choices"]).fill_null(0)
        return 2 * pc.sum(pc.greater(counts, 1), min_count=0).as_py() >= max(len(counts), 1)

    def notes(self, root: Path | None, choices: bool | None = None) -> list[str]:
        """Sentences on how the data was read, and what was left out of the task: by default, the one that suits it."""
        return self.description(root, self.offers_choices(root) if choices is None else choices).sentences()

    def description(self, root: Path | None, choices: bool) -> Description:
        """How the files were read for a task."""
        return self._parsed(root, choices)[1]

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
        return self._parsed(root, choices)[0]

    def questions(self, root: Path | None = None, choices: bool = True) -> "Dataset":
        """The table as a `datasets.Dataset`, which has no maps: there, `by` is a list of keys and values."""
        import datasets

        table = self.table(root, choices)
        pairs = pa.list_(pa.struct({"key": pa.string(), "value": pa.string()}))
        table = table.set_column(SCHEMA.get_field_index("by"), "by", table["by"].cast(pairs))
        return datasets.Dataset(table, fingerprint=fingerprint(repr(self), choices, self.version(root, choices)))

    def _cache_path(self, root: Path | None, choices: bool) -> Path:
        key = fingerprint(repr(self), choices, self.version(root, choices), TABLE_VERSION)
        return cache_folder("tables") / f"{key}.arrow"

    def _parsed(self, root: Path | None, choices: bool) -> tuple[pa.Table, Description]:
        return cached(
            self._cache_path(root, choices),
            lambda path: write_rows(str(path), self.rows(root, choices)),
            lambda path: read_rows(pa.memory_map(str(path))),
        )


def write_rows(file: str | pa.NativeFile, rows: Iterator[Row]) -> None:
    """Write rows in Arrow's format. An empty last batch carries the description that they end with."""
    description = Description()

    def described() -> Iterator[Row]:
        nonlocal description
        description = (yield from rows) or description  # type: ignore[func-returns-value]

    with pa.ipc.new_file(file, SCHEMA) as writer:
        for chunk in chunks(tqdm(described(), "Reading questions", unit=" rows", delay=2, leave=False), 50_000):
            try:
                writer.write_batch(pa.RecordBatch.from_pylist(chunk, SCHEMA))
            except UnicodeEncodeError as error:
                raise UserError(f"The text {a_few([error.object])!a} holds half of a character. Mend it.") from None
        metadata = {"description": json.dumps(asdict(description))}
        writer.write_batch(pa.RecordBatch.from_pylist([], SCHEMA), custom_metadata=metadata)


def read_rows(file: pa.NativeFile | pa.Buffer) -> tuple[pa.Table, Description]:
    """What `write_rows` wrote, without copying it."""
    reader = pa.ipc.open_file(file)
    last = reader.num_record_batches - 1
    description = json.loads(reader.get_batch_with_custom_metadata(last).custom_metadata[b"description"])
    return pa.Table.from_batches(map(reader.get_batch, range(last)), SCHEMA), Description(**description)

"""A table, whatever it was read from."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from lightning_vqa.errors import UserError

Record = dict[str, Any]
Records = Iterator[tuple[int, Record]]
Reader = Callable[[list[str]], Records]
Reshape = Callable[[Record], Iterable[Record]]
_SAMPLE_SIZE = 100
# Spaces, and what else cannot be seen around text that was pasted, or exported at a fixed width.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"


@dataclass
class Sheet:
    """One file or shard of a table.

    Args:
        name: What messages call it.
        columns: The names of its columns.
        read: Given the columns needed, yields each row's number and cells.
        image_columns: The columns that hold images rather than their paths.
        read_lightly: As `read`, with any true value in the place of each image. For formats where that saves work.
        version: Changes whenever the content does.
        split: The split that its file or folder is named for.
        notes: What the user should know of how it was read.
        nested_columns: Those that are fields of objects, named as in `meta.patient`.
        unfolded: Whether one row of the file may have become several, which then share its number.
        in_progress: Whether it comes from a labelling tool, where questions that have no answer yet are expected.
    """

    name: str
    columns: list[str]
    read: Reader
    image_columns: Collection[str] = ()
    read_lightly: Reader | None = None
    version: str = ""
    split: str | None = None
    notes: list[str] = field(default_factory=list)
    nested_columns: Collection[str] = ()
    unfolded: bool = False
    in_progress: bool = False

    def skim(self, columns: list[str]) -> Records:
        """The rows, for a pass that needs to know only whether each has an image."""
        return (self.read_lightly or self.read)(columns)

    @cached_property
    def sample(self) -> list[Record]:
        """The first rows, skimmed."""
        return [record for _, record in islice(self.skim(self.columns), _SAMPLE_SIZE)]

    def sampled(self, column: str) -> list[Any]:
        """The filled cells of a column in the first rows."""
        return [cell for record in self.sample if (cell := record.get(column))]

    def names_made(self, used: list[str], reshape: Reshape) -> list[str]:
        """The columns that `reshape` fills from those `used`. Every row is read, since any may bring a new one."""
        rows = (cells for _, record in self.skim(used) for cells in reshape(record))
        return list({name: None for cells in rows for name, cell in cells.items() if cell is not None})

    def reshaped(self, used: list[str], added: Iterable[str], reshape: Reshape, **changes: Any) -> "Sheet":
        """A sheet in which the columns `used` give way to those `added`, whose cells `reshape` makes for each row."""

        def reshaping(read: Reader) -> Reader:
            def read_reshaped(wanted: list[str]) -> Records:
                for number, record in read([name for name in self.columns if name in wanted or name in used]):
                    try:
                        yield from ((number, record | cells) for cells in reshape(record))
                    except UserError as error:
                        raise UserError(f"{self.name}, row {number}: {error}.") from None

            return read_reshaped

        columns = list(dict.fromkeys([*(name for name in self.columns if name not in used), *added]))
        return replace(self, columns=columns, read=reshaping(self.read), read_lightly=reshaping(self.skim), **changes)


def as_text(cell: Any) -> str:
    """A cell as it was typed, less the space around it. A missing value is empty."""
    if isinstance(cell, str):
        return cell.strip(_PADDING)
    if cell is None or cell != cell:
        return ""
    return json.dumps(cell) if isinstance(cell, bool) else str(cell)

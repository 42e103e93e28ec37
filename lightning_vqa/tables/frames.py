"""Tables that are already in memory: pandas DataFrames, and Hugging Face data sets."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from PIL import Image

from lightning_vqa.errors import UserError
from lightning_vqa.tables.sheets import Records, Sheet


def frame_sheet(name: str, frame: Any) -> Sheet:
    """A DataFrame or a `datasets.Dataset` as a sheet. Its rows are numbered from 0, as `iloc` numbers them."""
    cells: Callable[[Any], Iterator[Any]]
    if hasattr(frame, "iloc"):
        frame = frame.reset_index() if all(frame.index.names) and frame.index.name not in frame else frame
        if not frame.columns.is_unique:
            raise UserError(f"Two columns of {name} have the same name. Rename one.")
        labels, cells = {str(label): label for label in frame.columns}, partial(_frame_cells, frame)
    elif hasattr(frame, "features") and hasattr(frame, "num_rows"):
        labels, cells = {label: label for label in frame.features}, partial(_dataset_cells, frame)
    else:
        raise UserError(
            f"The data must be a path, a DataFrame, a Dataset or a DatasetDict, not {type(frame).__name__}."
        )

    def read(columns: list[str]) -> Records:
        rows = zip(*(cells(labels[column]) for column in columns), strict=True)
        return enumerate(dict(zip(columns, row, strict=True)) for row in rows)

    images = [column for column, label in labels.items() if _is_image(next(filter(None, cells(label)), None))]
    return Sheet(name, list(labels), read, images)


def _frame_cells(frame: Any, label: Any) -> Iterator[Any]:
    for cell, missing in zip(frame[label].tolist(), frame[label].isna().tolist(), strict=True):
        if missing:
            yield None
        elif isinstance(cell, float) and cell.is_integer():  # One gap turns a column of whole numbers into floats.
            yield int(cell)
        elif isinstance(cell, os.PathLike):
            yield os.fspath(cell)
        else:
            yield list(cell) if isinstance(cell, tuple) else cell.tolist() if hasattr(cell, "tolist") else cell


def _dataset_cells(dataset: Any, column: str) -> Iterator[Any]:
    classes = getattr(dataset.features[column], "names", None)
    for batch in dataset.select_columns(column).with_format("arrow").iter(256):  # Arrow leaves images undecoded.
        for cell in batch[column].to_pylist():
            # A class label is stored as its index, or -1 if withheld.
            yield cell if classes is None else None if cell in (None, -1) else classes[cell]


def _is_image(cell: Any) -> bool:
    if isinstance(cell, list):
        return _is_image(cell[0])
    return isinstance(cell, bytes | Image.Image) or (isinstance(cell, dict) and "bytes" in cell)

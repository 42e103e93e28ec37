"""Tables that are already in memory: pandas DataFrames, and Hugging Face data sets."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.tables.image_cells import is_image
from lightning_vqa.tables.parquet import class_name
from lightning_vqa.tables.sheets import Records, Sheet


def frame_sheet(name: str, frame: Any) -> Sheet:
    """A DataFrame or a `datasets.Dataset` as a sheet. Its rows are numbered from 0, as `iloc` numbers them."""
    cells: Callable[[Any], Iterator[Any]]
    if hasattr(frame, "iloc"):
        if all(level and level not in frame for level in frame.index.names):
            frame = frame.reset_index()
        if not frame.columns.is_unique:
            raise UserError(f"Two columns of {name} have the same name. Rename one.")
        labels, cells = {str(label): label for label in frame.columns}, partial(_frame_cells, frame)
        images = [column for column, label in labels.items() if is_image(next(filter(None, cells(label)), None))]
    elif hasattr(frame, "features") and hasattr(frame, "num_rows"):
        labels, cells = {label: label for label in frame.features}, partial(_dataset_cells, frame)
        images = [field.name for field in frame.data.schema if "binary" in str(field.type)]
    else:
        kind = type(frame).__name__
        raise UserError(f"The data must be a path, a DataFrame, a Dataset or a DatasetDict, not {kind}.")

    def read(columns: list[str]) -> Records:
        rows = zip(*(cells(labels[column]) for column in columns), strict=True)
        return enumerate(dict(zip(columns, row, strict=True)) for row in rows)

    return Sheet(name, list(labels), read, images)


def _frame_cells(frame: Any, label: Any) -> Iterator[Any]:
    column = frame[label]
    if column.dtype.kind == "f" and column.hasnans and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")  # One gap turns a column of whole numbers into floats.
    for cell, missing in zip(column.tolist(), column.isna().tolist(), strict=True):
        yield None if missing else cell if isinstance(cell, str) else _plain(cell)


def _plain(cell: Any) -> Any:
    if isinstance(cell, os.PathLike):
        return os.fspath(cell)
    if getattr(cell, "ndim", 0) > 1:
        raise UserError("A cell holds an array of pixels. Make it an image first, with PIL.Image.fromarray.")
    if isinstance(cell, tuple):
        return list(cell)
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _dataset_cells(dataset: Any, column: str) -> Iterator[Any]:
    classes = getattr(dataset.features[column], "names", None)
    for batch in dataset.select_columns(column).with_format("arrow").iter(256):  # Arrow leaves images undecoded.
        for cell in batch[column].to_pylist():
            yield cell if classes is None else class_name(cell, classes)

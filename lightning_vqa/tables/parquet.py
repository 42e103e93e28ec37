"""Parquet files, near or far, of which only the columns asked for are fetched."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import IO, Any

import pyarrow.parquet as pq

from lightning_vqa.tables.sheets import Records, Sheet


def parquet_sheet(name: str, open_file: Callable[[], IO[bytes]], classes: Mapping[str, list[str]] = {}) -> Sheet:
    """The table. `classes` names the values of columns that hold class labels, where the file itself does not."""
    with open_file() as file:
        metadata = pq.read_metadata(file)
    schema = metadata.schema.to_arrow_schema()
    features = json.loads((metadata.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    classes = {column: kind["names"] for column, kind in features.items() if _is_class_label(kind)} | dict(classes)
    images = [field.name for field in schema if "binary" in str(field.type)]

    def read(columns: list[str], stand_ins: Mapping[str, str | None] = {}) -> Records:
        fetched = [part for column in columns if (part := stand_ins.get(column, column))]
        filled = {column: True for column in columns if stand_ins.get(column, column) is None}
        with open_file() as file:
            parquet = pq.ParquetFile(file, metadata=metadata, pre_buffer=False)
            read_batches = partial(parquet.iter_batches, 256, columns=fetched, use_threads=False)
            # A group at a time, so that its columns of text, which lie together, come in one request.
            groups = range(metadata.num_row_groups)
            batches = (batch for group in groups for batch in read_batches(row_groups=[group]))
            for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
                for column in classes.keys() & record.keys():
                    record[column] = class_name(record[column], classes[column])
                yield number, record | filled

    stand_ins = {column: _stand_in(metadata, column) for column in images}
    return Sheet(name, schema.names, read, images, partial(read, stand_ins=stand_ins))


def class_name(label: int | None, names: list[str]) -> str | None:
    """The name of a class label, which is stored as its index, or as -1 if it is withheld."""
    return None if label is None or label < 0 else names[label]


def _is_class_label(feature: Any) -> bool:
    return isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and "names" in feature


def _stand_in(metadata: pq.FileMetaData, column: str) -> str | None:
    """The least that shows which rows have an image: the `path` beside its bytes, or nothing if all are known to."""
    leaves = [leaf.path for leaf in metadata.schema]
    if column not in leaves:
        return next((leaf for leaf in leaves if leaf.startswith(f"{column}.") and leaf.endswith(".path")), column)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    statistics = [group.column(leaves.index(column)).statistics for group in groups]
    return None if all(known and known.null_count == 0 for known in statistics) else column

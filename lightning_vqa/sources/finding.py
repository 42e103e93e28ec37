"""Telling which source reads what the user gave."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.sources.base import Source
from lightning_vqa.sources.hub import Hub, is_hub_id
from lightning_vqa.sources.in_memory import InMemory
from lightning_vqa.sources.table import Table
from lightning_vqa.sources.tabular import Tabular
from lightning_vqa.tables.sheets import SUFFIXES


def find_source(data: Any, source: Source | None = None) -> tuple[Source, Path | None]:
    """The source that reads `data`, and its root.

    Args:
        data: A table, folder or zip, a Hub data set's id, a DataFrame, a `Dataset`, a `DatasetDict` or a source.
        source: The source to read a path with. Other data takes over its options.
    """
    if isinstance(data, Source):
        return data, None
    if not isinstance(data, str | os.PathLike):
        return InMemory(data, **_options_for(InMemory, source)), None
    path = Path(data).expanduser()
    if path.exists():
        return source or Table(), path
    if is_hub_id(path.as_posix()) and path.suffix.lower() not in (*SUFFIXES, ".zip") and not path.parent.exists():
        return Hub(**_options_for(Hub, source) | {"repo": path.as_posix()}), None
    raise UserError(f"There is no file or folder {path}. Give a table, a folder, a zip, or a Hub id as OWNER/NAME.")


def _options_for(kind: type[Hub | InMemory], source: Source | None) -> dict[str, Any]:
    if source is None:
        return {}
    if not isinstance(source, Tabular):
        raise UserError(f"{source.title} is read from its own files. Give their folder, or leave out `data.source`.")
    names = (field.name for field in fields(kind) if field.name != "data")
    return {name: getattr(source, name) for name in names if hasattr(source, name)}

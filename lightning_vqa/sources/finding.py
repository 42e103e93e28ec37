"""Telling which source reads what the user gave."""

import os
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.sources.aokvqa import AOKVQA
from lightning_vqa.sources.babi import Babi
from lightning_vqa.sources.base import Source
from lightning_vqa.sources.daquar import DAQUAR
from lightning_vqa.sources.hub import Hub, is_hub_id
from lightning_vqa.sources.in_memory import InMemory
from lightning_vqa.sources.local import LocalFiles
from lightning_vqa.sources.published import Published
from lightning_vqa.sources.table import Table
from lightning_vqa.sources.tabular import Tabular
from lightning_vqa.sources.visual7w import Visual7W
from lightning_vqa.sources.vqa import VQA
from lightning_vqa.sources.vqa_rad import VQARAD
from lightning_vqa.tables.opening import SUFFIXES

_KNOWN_REPOS: tuple[type[Hub], ...] = (AOKVQA, VQARAD)
_VQA_ANSWERS = 10


def find_source(data: Any, source: Source | None = None) -> tuple[Source, Path | None]:
    """The source that reads `data`, and its root.

    Args:
        data: A table, folder or zip, a Hub data set's id, a DataFrame, a `Dataset`, a `DatasetDict` or a source.
        source: The source to read a path with. Other data takes over its options.
    """
    source, root = _source_and_root(data, source)
    return _with_metric(source, root), root


def _source_and_root(data: Any, source: Source | None) -> tuple[Source, Path | None]:
    if isinstance(data, Source):
        return replace(data) if isinstance(data, InMemory) else data, None
    if not isinstance(data, str | os.PathLike):
        return InMemory(data, **_options_for(InMemory, source)), None
    path = Path(data).expanduser()
    if path.exists():
        return source or _recognised(path), path
    if is_hub_id(path.as_posix()) and path.suffix.lower() not in (*SUFFIXES, ".zip") and not path.parent.exists():
        known = [kind() for kind in _KNOWN_REPOS if kind.repo == path.as_posix() and source is None]
        kind = type(source) if isinstance(source, Hub) else Hub
        return known[0] if known else replace(kind(**_options_for(kind, source)), repo=path.as_posix()), None
    raise UserError(f"There is no file or folder {path}. Give a table, a folder, a zip, or a Hub id as OWNER/NAME.")


def _recognised(path: Path) -> Source:
    """The data set whose official files are at a path, or else a table."""
    official: list[Published] = [Visual7W(), VQA(release=2), VQA(release=1), Babi(), DAQUAR()]
    for source in official:
        if source.is_at(path):
            return source
    tables = [Path(name) for name in LocalFiles(path).tables()]
    for kind in _KNOWN_REPOS:
        if any(table.match(str(kind.publisher_files)) for table in tables):
            return kind()
    return Table()


def _with_metric(source: Source, root: Path | None) -> Source:
    """VQA, VizWiz and TextVQA ask ten people, and to count any one of them as right would inflate the score."""
    if isinstance(source, Table | Hub | InMemory) and source.metric is None and not isinstance(source, _KNOWN_REPOS):
        with suppress(UserError):  # Whoever reads the table will meet the same error, unless they need no answers.
            if source.fewest_answers(root) == _VQA_ANSWERS:
                return replace(source, metric="vqa")
    return source


def _options_for(kind: type[Hub | InMemory], source: Source | None) -> dict[str, Any]:
    if source is None:
        return {}
    if not isinstance(source, Tabular):
        raise UserError(f"{source.title} is read from its own files. Give their folder, or leave out `data.source`.")
    names = (field.name for field in fields(kind) if field.name != "data")
    return {name: getattr(source, name) for name in names if hasattr(source, name)}

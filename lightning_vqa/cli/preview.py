"""Show how a table, folder, zip or Hub data set is read, without training."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from jsonargparse import ArgumentParser

from lightning_vqa.cli import with_flags
from lightning_vqa.errors import NoImages
from lightning_vqa.messages import printable
from lightning_vqa.sources import Hub, Source, Table, find_source
from lightning_vqa.tables.names import a_few, counted

_SHOWN_ROWS = 3
_SHOWN_CHARACTERS = 300


def main(arguments: list[str]) -> None:
    """Parse the arguments, read the data and print what was found."""
    parser = ArgumentParser(prog="lightning-vqa preview", description=__doc__)
    parser.add_argument("path", help="A table, a folder, a zip, or a Hub data set's id.")
    parser.add_argument("--json", action="store_true", help="Print it as JSON.")
    parser.add_class_arguments(Table, "data.source")
    parser.add_argument("--data.source.subset", type=str | None, help="A Hub data set's configuration.")
    options = parser.parse_args(arguments)
    subset = options.pop("data.source.subset")
    table = parser.instantiate(options).data.source
    given: Source | None = None if table == Table() else table
    if subset:
        given = Hub(subset=subset, columns=table.columns, answer_is=table.answer_is, metric=table.metric)
    found = preview(*find_source(options.path, given))
    print(json.dumps(found, indent=2) if options.json else printable(with_flags("\n".join(_lines(found)))))


def preview(source: Source, root: Path | None) -> dict[str, Any]:
    """What was read: counts, each field's column, what was not used, and the first rows."""
    has_choices = source.offers_choices(root)
    # A table's open-ended task has all of its rows, and VQA keeps its choices in the files of the other task.
    choices = has_choices and not source.own_data
    table, description = source.table(root, choices), source.description(root, choices)
    present, missing, no_images = _seek_images(source, root, table)
    rows = [
        {
            "image": row["image"],
            "question": row["question"],
            "choices": row["choices"] or None,
            "answers": row["answers"],
        }
        for row in table.slice(0, _SHOWN_ROWS).to_pylist()
    ]
    return {
        "source": source.title,
        "task": "multiple-choice" if has_choices else "open-ended",
        "metric": source.scoring(has_choices),
        "questions": len(table),
        "images": present,
        "missing_images": missing,
        "splits": dict(Counter(table["split"].drop_null().to_pylist())),
        "fields": description.fields,
        "unused_columns": description.unused_columns,
        "unused_files": description.unused_files,
        "notes": [*description.notes, *no_images],
        "first": {field: rows[0][field] for field in ("question", "choices", "answers")} if rows else None,
        "rows": rows,
    }


def _seek_images(source: Source, root: Path | None, table: pa.Table) -> tuple[int, list[str], list[str]]:
    """How many images are there, which are not, and why the data has none if so."""
    names = pc.unique(table["image"]).drop_null().to_pylist()
    try:
        images = source.images(root)
        missing = [name for name in names if images.locator(name) is None]
    except NoImages as error:
        return 0, [], [str(error)]
    return len(names) - len(missing), missing, []


def _lines(found: dict[str, Any]) -> list[str]:
    missing = found["missing_images"]
    facts = {
        "Data": f"{found['source']}: {counted(found['questions'], 'question')}, {found['task']}",
        "Scoring": {"exact": "exact match", "vqa": "VQA accuracy"}.get(found["metric"], found["metric"]),
        "Splits": ", ".join(f"{name} {count:,}" for name, count in found["splits"].items()) or "none given",
        "Images": f"{found['images']:,} found" + (f", {len(missing):,} missing: {a_few(missing)}" if missing else ""),
        "Columns": "; ".join(f"{field} from {column}" for field, column in found["fields"].items()),
        "Unused columns": a_few(found["unused_columns"]),
        "Unused files": a_few(found["unused_files"]),
    }
    lines = [f"{name:<16}{fact}" for name, fact in facts.items() if fact]
    lines += ["", *found["notes"]] if found["notes"] else []
    for row in found["rows"]:
        shown = {field: json.dumps(value, ensure_ascii=False) for field, value in row.items() if value}
        lines += ["", *(f"  {field:<14}{text[:_SHOWN_CHARACTERS]}" for field, text in shown.items())]
    return lines

"""Answer one question, or every row of a table."""

import json
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser
from tqdm.auto import tqdm

from lightning_vqa.errors import UserError
from lightning_vqa.hub.model import VQAModel, from_pretrained
from lightning_vqa.sources.columns import Columns, Layout
from lightning_vqa.sources.images import FolderImages, cell_bytes
from lightning_vqa.sources.sheets import open_sheet
from lightning_vqa.sources.table import images_beside
from lightning_vqa.sources.writing import check_table_name, write_table
from lightning_vqa.text import check_question

_CHUNK = 512


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(prog="lightning-vqa predict", description=__doc__)
    add = parser.add_argument
    add("model", help="A model's folder, a run's folder or a Hub id.")
    add("--image", help="The photo.")
    add("--question", help="The question.")
    add("--choices", nargs="+", help="The choices, for a multiple-choice model.")
    add("--story", help="The story, for a model that reads one.")
    add("--top_k", type=int, help="How many answers to print.")
    add("--table", type=Path, help="A table of questions, with or without answers.")
    add("--out", type=Path, help="The table to write. By default NAME-predictions.csv.")
    add("--image_folder", help="Where image paths start. By default the table's folder.")
    add("--columns", type=Columns, help="Where each field of the table is.")
    add("--device", help="cpu or cuda. By default a GPU if there is one.")
    options = parser.instantiate_classes(parser.parse_args(arguments))
    if (options.table is None) == (options.question is None):
        raise UserError("Give either --question (with --image) or --table.")
    if options.question is not None:
        model = from_pretrained(options.model, device=options.device)
        answers = model.answer(
            options.image, options.question, options.choices, story=options.story, top_k=options.top_k
        )
        shown = [{"answer": found["answer"], "score": found["score"]} for found in answers]
        print(json.dumps(shown, indent=2, ensure_ascii=False))
        return
    out = options.out or Path(f"{options.table.stem}-predictions.csv")
    check_table_name(out)
    if out.exists():
        raise UserError(f"{out} exists. Remove it, or choose another --out.")
    layout = Layout(open_sheet(options.table, options.columns.question or "question"), options.columns, "--columns")
    model = from_pretrained(options.model, device=options.device)
    write_table(out, answer_table(model, layout, images_beside(options.table, options.image_folder)))
    print(f"Predictions are in {out}")


def answer_table(model: VQAModel, layout: Layout, images: FolderImages) -> list[dict[str, Any]]:
    """The table's rows in their own order, each with a prediction and its confidence."""
    needs, sheet = model.needs, layout.sheet
    for field in ("image", "story", "choices"):
        if getattr(needs, field) and not (layout.choices if field == "choices" else field in layout.fields):
            raise UserError(layout.lacks(field))
    kept = [name for name in sheet.columns if name not in sheet.image_columns]
    added = [f"model_{name}" if name in kept else name for name in ("prediction", "confidence")]
    rows, asked, missing = [], [], []
    for number, record in sheet.read(sheet.columns):
        try:
            question, story = layout.text(record, "question"), layout.text(record, "story")
            choices = [choice for choice in layout.options(record) if choice]
            check_question(question, choices, story)
            if needs.choices and not choices:
                raise UserError("there are no choices")
        except UserError as error:
            raise UserError(f"{sheet.name}, row {number}: {error}.") from None
        image: Path | bytes | None = None
        if needs.image and layout.embeds_images:
            image = cell_bytes(record[layout.fields["image"]])
        elif needs.image and not (image := images.path(layout.text(record, "image").replace("\\", "/"))).is_file():
            missing.append(f"  row {number}: {image}")
        rows.append({name: record.get(name) for name in kept})
        asked.append((image, question, choices, story))
    if missing or not rows:
        raise UserError(
            "\n".join([f"{sheet.name} names missing images:", *missing]) if rows else f"{sheet.name} has no rows."
        )
    order = sorted(range(len(rows)), key=lambda row: hash(asked[row][0]))  # Each photo's questions stay together.
    with tqdm(desc="Answering", total=len(rows), unit=" questions", delay=1) as progress:
        for start in range(0, len(rows), _CHUNK):
            part = order[start : start + _CHUNK]
            photos, questions, choice_lists, stories = zip(*(asked[row] for row in part), strict=True)
            answers = model.answer_batch(photos, questions, choice_lists if needs.choices else None, stories=stories)
            for row, (best, *_) in zip(part, answers, strict=True):
                rows[row] |= zip(added, (best["answer"], round(best["score"], 4)), strict=True)
            progress.update(len(part))
    return rows

"""Answer one question, or every row of a table."""

import gc
import json
from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from lightning_vqa.cli.loading import add_model_options, load
from lightning_vqa.errors import UserError
from lightning_vqa.messages import printable
from lightning_vqa.tables.columns import Columns


def main(arguments: list[str]) -> None:
    """Parse the arguments, and answer."""
    parser = ArgumentParser(prog="lightning-vqa predict", description=__doc__)
    add_model_options(parser)
    add = parser.add_argument
    add("path", nargs="?", help="Questions, with or without answers: a table, a folder, a zip or a Hub data set.")
    add("--table", help="The same as the path.")
    add("--image", help="The photo.")
    add("--question", help="The question.")
    add("--choices", nargs="+", help="The choices, which a multiple-choice model needs.")
    add("--story", help="The story, for a model that reads one.")
    add("--top_k", type=int, help="How many answers to print.")
    add("--out", type=Path, help="The table to write. By default NAME-predictions.csv.")
    add("--image_folder", help="Where image paths start. By default the table's folder.")
    add("--columns", type=Columns, help="Where each field of the table is.")
    add("--skip_bad_images", action="store_true", help="Leave the rows of unreadable images unanswered.")
    options = parser.instantiate(parser.parse_args(arguments))
    if [options.path, options.table, options.question].count(None) != 2:
        raise UserError("Give either --question (with --image), or a table as a path or with --table.")
    if options.question is None:
        _answer_table(options.path or options.table, options)
    else:
        _answer_question(options)


def _answer_question(options: Namespace) -> None:
    gc.disable()  # Most of the time goes on imports, whose objects the collector would walk again and again.
    try:
        model = load(options)
        answers = model.answer(
            options.image, options.question, options.choices, story=options.story, top_k=options.top_k
        )
    finally:
        gc.freeze()  # And once more at exit.
        gc.enable()
    shown = [{key: value for key, value in found.items() if key != "attention"} for found in answers]
    text = json.dumps(shown, indent=2, ensure_ascii=False)
    print(text if printable(text) == text else json.dumps(shown, indent=2))  # JSON's own escapes keep it JSON.


def _answer_table(path: str, options: Namespace) -> None:
    # One question needs none of these, and is mostly imports.
    from lightning_vqa.inference.tables import answer_table
    from lightning_vqa.sources import Table, find_source, read_prompts
    from lightning_vqa.tables.writing import check_table_name, write_table

    out = options.out or Path(f"{Path(path).resolve().stem}-predictions.csv")
    check_table_name(out)
    if out.exists():
        raise UserError(f"{out} exists. Remove it, or choose another --out.")
    table = Table(options.columns, image_folder=options.image_folder)
    source, root = find_source(path, table if table != Table() or options.table else None)
    model = load(options)
    reads = model.settings.reads
    fields = {"image": reads.image, "story": reads.story, "choices": model.settings.needs_choices}
    prompts = read_prompts(source, root, tuple(field for field, needed in fields.items() if needed))
    write_table(out, answer_table(model, list(prompts), options.skip_bad_images))
    print(printable(f"Predictions are in {out}"))

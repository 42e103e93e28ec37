"""Answer one question, or every row of a table."""

import json
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser
from tqdm.auto import tqdm

from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.errors import UserError
from lightning_vqa.inference.model import VQAModel, from_pretrained
from lightning_vqa.sources import Columns, Prompt, Table, read_prompts
from lightning_vqa.tables.writing import check_table_name, write_table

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
    add("--skip_bad_images", action="store_true", help="Leave the rows of unreadable images unanswered.")
    add("--device", help="cpu or cuda. By default a GPU if there is one.")
    options = parser.instantiate(parser.parse_args(arguments))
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
    model = from_pretrained(options.model, device=options.device)
    needed = tuple(field for field in ("image", "story", "choices") if getattr(model.needs, field))
    prompts = read_prompts(Table(options.columns, image_folder=options.image_folder), options.table, needed)
    write_table(out, answer_table(model, list(prompts), options.skip_bad_images))
    print(f"Predictions are in {out}")


def answer_table(model: VQAModel, prompts: list[Prompt], skip_bad_images: bool) -> list[dict[str, Any]]:
    """The table's rows in their own order, each with a prediction and its confidence."""
    needs = model.needs
    added = [f"model_{name}" if name in prompts[0].cells else name for name in ("prediction", "confidence")]
    rows, asked = [], []
    for prompt in prompts:
        if needs.choices and not prompt.choices:
            raise UserError(f"{prompt.place}: there are no choices.")
        if needs.image and prompt.image is None:
            raise UserError(f"{prompt.place}: there is no image.")
        rows.append(prompt.cells | dict.fromkeys(added))
        asked.append((prompt.image if needs.image else None, prompt.question, prompt.choices, prompt.story))
    problems = _bad_images({image for image, *_ in asked if image is not None})
    if problems and not skip_bad_images:
        advice = "Mend these, or leave their rows unanswered with --skip_bad_images."
        raise UserError("\n".join([f"{len(problems):,} images cannot be used:", *sorted(problems.values()), advice]))
    usable = (row for row in range(len(rows)) if asked[row][0] not in problems)
    order = sorted(usable, key=lambda row: hash(asked[row][0]))  # Each photo's questions stay together.
    with tqdm(desc="Answering", total=len(order), unit=" questions", delay=1) as progress:
        for part in chunks(order, _CHUNK):
            photos, questions, choice_lists, stories = zip(*(asked[row] for row in part), strict=True)
            answers = model.answer_batch(photos, questions, choice_lists if needs.choices else None, stories=stories)
            for row, (best, *_) in zip(part, answers, strict=True):
                rows[row] |= zip(added, (best["answer"], round(best["score"], 4)), strict=True)
            progress.update(len(part))
    return rows


def _bad_images(images: set[Path | bytes]) -> dict[Path | bytes, str]:
    """Decoding costs little beside encoding, so every image is tried before any long work."""
    problems: dict[Path | bytes, str] = {}
    for image in tqdm(images, "Checking images", delay=1):
        try:
            open_picture(image.read_bytes() if isinstance(image, Path) else image, smallest_side=1)
        except (OSError, UserError) as error:
            name = image if isinstance(image, Path) else "an image inside the table"
            problems[image] = f"  {name}: {error.strerror if isinstance(error, OSError) else error}"
    return problems

"""What the demo says, as HTML."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.encoders.words import WordVectors
from lightning_vqa.errors import UserError
from lightning_vqa.inference.model import VQAModel
from lightning_vqa.messages import log
from lightning_vqa.text import tokenise

_SHOWN_SIDE, _LONGEST_EXAMPLE = 640, 120
_ANY_PHOTO = ("What is this?", "What color is it?", "How many are there?")
_COMMAS = re.compile("[,;\uff0c\u3001]")
_environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
_environment.filters["percent"] = "{:.1%}".format
_macros: Any = _environment.get_template("demo.html").module


def about(model: VQAModel, name: str) -> str:
    """Which model this is, what it was trained on, and how well it does."""
    split = next((split for split in ("test", "val") if f"{split}/accuracy" in model.metrics), None)
    scores = {
        key.removeprefix(f"{split}/"): value for key, value in model.metrics.items() if key.startswith(f"{split}/")
    }
    return str(_macros.about(name, type(model.settings).__name__, model, split, scores))


def examples(model: VQAModel) -> tuple[str, ...]:
    """Questions that came up often in training, or else some that suit any photo."""
    short = tuple(text for text in model.trained.abstention.common_questions if len(text) <= _LONGEST_EXAMPLE)
    return short or (_ANY_PHOTO if model.settings.reads.image else ())


def photo_problem(photo: bytes | None) -> str:
    """Why an upload cannot be used, if it cannot."""
    try:
        if photo is not None:
            open_picture(photo, smallest_side=1)
    except UserError as error:
        return _message(f"Cannot use the image: {error}.")
    return ""


def result(model: VQAModel, photo: bytes | None, question: str, choices: str, story: str) -> str:
    """The answers, or else a message."""
    offered = [line.strip() for line in choices.splitlines() if line.strip()]
    if len(offered) == 1 and (count := sum(bool(part.strip()) for part in _COMMAS.split(offered[0]))) > 1:
        return _message(f"Did you mean {count} choices? That line is one. Put each choice on a line of its own.")
    try:
        answers = model.answer(photo, question, offered or None, story=story.strip() or None)
    except UserError as error:
        return _message(str(error))
    except Exception:
        log.exception("The model failed.")
        return _message("The model failed. The terminal in which the demo runs says why.")
    unseen = [choice for choice in offered if model.settings.needs_choices and not _knows_a_word(model, choice)]
    attention = answers[0].get("attention")
    return str(_macros.answers(answers, unseen, photo and attention and _data_url(spotlight(photo, attention))))


def spotlight(photo: bytes, attention: list[list[float]]) -> Image.Image:
    """The photo, darkened where the model did not look."""
    picture = open_picture(photo, _SHOWN_SIDE)
    picture.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    weights = np.array(attention) / np.max(attention)
    mask = Image.fromarray((60 + 195 * weights).astype(np.uint8)).resize(picture.size, Image.Resampling.BICUBIC)
    return Image.composite(picture, Image.new("RGB", picture.size), mask)


def _knows_a_word(model: VQAModel, choice: str) -> bool:
    """From training, or from its word vectors. A model that keeps no list of either is taken to."""
    steps, words = model.trained.preprocessing, set(tokenise(choice))
    lists = [model.trained.abstention.choice_words, steps.vocabulary, steps.answers and steps.answers.entries]
    lists += [encoder.words for encoder in steps.text_encoders if isinstance(encoder, WordVectors)]
    return not any(lists) or any(word.lower() in words for known in lists for word in known or ())


def _message(text: str) -> str:
    return str(_macros.message(text))


def _data_url(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"

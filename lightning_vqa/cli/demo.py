"""Serve a page, on this machine only, for asking a model about photos."""

import argparse
import html
import os
from typing import Any

import numpy as np
from PIL import Image

from lightning_vqa.encoders.pictures import open_picture, read_image_file
from lightning_vqa.errors import UserError, require
from lightning_vqa.inference.model import VQAModel, from_pretrained

_SHOWN_SIDE = 640


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("lightning-vqa demo", description=__doc__)
    parser.add_argument("model", help="A model's folder, a run's folder or a Hub id.")
    parser.add_argument("--port", type=int, help="By default the first free one from 7860.")
    options = parser.parse_args(arguments)
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    gradio = require("gradio")
    page = build_page(gradio, from_pretrained(options.model))
    theme = gradio.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # No web fonts.
    page.launch(server_name="127.0.0.1", server_port=options.port, share=False, theme=theme, ssr_mode=False)


def build_page(gradio: Any, model: VQAModel) -> Any:
    def ask(path: str | None, question: str, choices: str, story: str) -> tuple[dict[str, float], Image.Image | None]:
        options = [line.strip() for line in choices.splitlines() if line.strip()] or None
        try:
            answers = model.answer(path, question, options, story=story)
        except UserError as error:
            raise gradio.Error(html.escape(str(error)), print_exception=False) from None
        attention = answers[0].get("attention")
        return {found["answer"]: found["score"] for found in answers}, spotlight(
            path, attention
        ) if path and attention else None

    needs = model.needs
    with (
        gradio.Blocks(title="Ask about a photo", analytics_enabled=False, delete_cache=(3600, 3600)) as page,
        gradio.Row(),
    ):
        with gradio.Column():
            photo = gradio.Image(
                label="Photo", type="filepath", image_mode=None, sources=["upload", "clipboard"], height=360
            )
            story = gradio.Textbox(label="Story", lines=4, visible=needs.story)
            question = gradio.Textbox(label="Question")
            hint = "Choices, one a line" if needs.choices else "Choices, one a line (optional)"
            choices = gradio.Textbox(label=hint, lines=4)
            button = gradio.Button("Ask", variant="primary")
        with gradio.Column():
            answers = gradio.Label(label="Answers")
            looked = gradio.Image(label="Where the model looked", visible=needs.grid, interactive=False, height=360)
        gradio.on([button.click, question.submit], ask, [photo, question, choices, story], [answers, looked])
    return page


def spotlight(path: str, attention: list[list[float]]) -> Image.Image:
    """The photo, darkened where the model did not look."""
    picture = open_picture(read_image_file(path), _SHOWN_SIDE)
    picture.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    weights = np.array(attention) / np.max(attention)
    mask = Image.fromarray((40 + 215 * weights).astype(np.uint8)).resize(picture.size, Image.Resampling.BICUBIC)
    return Image.composite(picture, Image.new("RGB", picture.size), mask)

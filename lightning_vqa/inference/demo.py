"""The demo's page, on Gradio."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware

from lightning_vqa.inference import demo_texts
from lightning_vqa.inference.model import VQAModel
from lightning_vqa.messages import log

_LARGEST_UPLOAD = "100mb"
_SHOW_UNLESS_OUTDATED = """result => {
    if (window.hasChanged) return '';  // While the model was answering.
    document.getElementById('result').scrollIntoView({block: 'nearest'});
    return result;
}"""
Upload = dict[str, Any] | None  # As Gradio sends it.


def launch(model: VQAModel, name: str, uploads: Path, host: str, port: int | None) -> None:
    """Serve the page until interrupted. `uploads` is the folder in which Gradio puts the photos."""
    page = _page(model, name, _Photos(uploads))
    _, address, _ = page.launch(
        server_name=host,
        server_port=port,
        share=False,
        quiet=True,  # Gradio would advise sharing.
        prevent_thread_lock=True,
        ssr_mode=False,
        footer_links=[],
        max_file_size=_LARGEST_UPLOAD,
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # No web fonts.
        css_paths=Path(__file__).with_name("demo.css"),
        app_kwargs={"middleware": [Middleware(BaseHTTPMiddleware, dispatch=_keep_photos_out_of_caches)]},
    )
    log.info(f"The demo is at {address.rstrip('/')}")
    page.block_thread()


class _Photos:
    """The uploaded files. Each is kept only while some page shows it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.shown: dict[str, Path | None] = {}  # By session.

    def read(self, upload: Upload) -> bytes | None:
        path = self._path(upload)
        return path.read_bytes() if path else None

    def show(self, session: str, upload: Upload) -> None:
        earlier, self.shown[session] = self.shown.get(session), self._path(upload)
        if earlier and earlier not in list(self.shown.values()):
            earlier.unlink(missing_ok=True)

    def _path(self, upload: Upload) -> Path | None:
        path = Path((upload or {}).get("path") or "").resolve()
        return path if path.is_relative_to(self.folder) and path.is_file() else None


def _page(model: VQAModel, name: str, photos: _Photos) -> gr.Blocks:
    def show_photo(upload: Upload, request: gr.Request) -> str:
        photos.show(request.session_hash, upload)
        return demo_texts.photo_problem(photos.read(upload))

    def leave(request: gr.Request) -> None:
        photos.show(request.session_hash, None)

    def ask(upload: Upload, question: str, choices: str, story: str) -> str:
        return demo_texts.result(model, photos.read(upload), question or "", choices or "", story or "")

    reads, optional = model.settings.reads, "" if model.settings.needs_choices else " (optional)"
    with gr.Blocks(title=f"{name}: ask about a photo", analytics_enabled=False) as page:
        gr.HTML(demo_texts.about(model, name), elem_id="about", padding=False)
        with gr.Row():
            with gr.Column(min_width=260):
                sources = ["upload", "clipboard"]
                photo = gr.Image(label="Photo", sources=sources, buttons=[], height=300, visible=reads.image)
                problem = gr.HTML(elem_id="problem", padding=False)
                story = gr.Textbox(label="Story", lines=4, visible=reads.story)
                question = gr.Textbox(label="Question", max_lines=1)
                with gr.Row(elem_id="examples"):
                    for text in demo_texts.examples(model):
                        example = gr.Button(text, size="sm", scale=0, min_width=0)
                        example.click(None, example, question, js="text => text")
                choices = gr.Textbox(label=f"Choices, one a line{optional}", lines=4)
                button = gr.Button("Ask", variant="primary")
            with gr.Column(min_width=260):
                result = gr.HTML(elem_id="result", padding=False, min_height=60)

        # Uploads come unprocessed, so that a bad one gets our message, and a scan keeps its values.
        inputs, asking = [photo, question, choices, story], [button.click, question.submit]
        gr.on(asking, None, None, result, js="() => { window.hasChanged = false; return ''; }")
        gr.on(
            [field.change for field in inputs], None, None, result, js="() => { window.hasChanged = true; return ''; }"
        )
        asked = gr.on(asking, ask, inputs, result, preprocess=False, trigger_mode="multiple", show_progress="minimal")
        asked.then(None, result, result, js=_SHOW_UNLESS_OUTDATED)
        photo.change(show_photo, photo, problem, preprocess=False, trigger_mode="always_last", show_progress="hidden")
        page.unload(leave)
    return page


async def _keep_photos_out_of_caches(request: Any, respond: Callable[[Any], Awaitable[Any]]) -> Any:
    response = await respond(request)
    if "/file=" in request.url.path:
        response.headers["Cache-Control"] = "no-store"
    return response

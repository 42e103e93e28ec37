"""One self-contained HTML page for a run, an evaluation or an audit, made from the files in its folder."""

from json import JSONDecodeError
from pathlib import Path
from typing import Any

from yaml import YAMLError

from lightning_vqa.analysis.report.audit import audit_page
from lightning_vqa.analysis.report.origin import Origin
from lightning_vqa.analysis.report.rendering import render
from lightning_vqa.analysis.report.run import run_page
from lightning_vqa.analysis.report.thumbnails import PHOTOS, make_thumbnails
from lightning_vqa.errors import UserError
from lightning_vqa.files import replacing
from lightning_vqa.training.folders import RunFolder

__all__ = ["PHOTOS", "write_report"]


def write_report(folder: str | Path, data: Any = None, *, split: str | None = None, photos: int = PHOTOS) -> Path:
    """Write `report.html` into the folder of a run, an evaluation or an audit, and return its path.

    Args:
        folder: The folder.
        data: Where the photos are, if the data has moved or was given from memory.
        split: The split to report on. By default test, or else whichever was scored.
        photos: The most photos to put in the page.
    """
    if photos < 0:
        raise UserError("`photos` cannot be negative. For a page with no photos, set `photos=0`.")
    run = RunFolder(Path(folder).expanduser())
    try:
        origin, is_audit = Origin.of(run, data), (run.path / "audit.json").exists()
        page = audit_page(run, origin.title) if is_audit else run_page(run, origin.title, split)
    except (FileNotFoundError, KeyError, JSONDecodeError, UnicodeError, YAMLError) as error:
        raise UserError(f"A file in {run.path} is missing or damaged ({error}). Run its command again.") from error
    html = render(page, make_thumbnails(origin, page.gallery.most_useful_images(photos)))
    with replacing(path := run.path / "report.html") as scratch:
        scratch.write_text(html, encoding="utf-8")
    return path

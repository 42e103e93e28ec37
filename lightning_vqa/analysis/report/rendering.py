"""A page's parts, and their HTML."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2

from lightning_vqa.analysis.report.charts import Panel
from lightning_vqa.analysis.report.gallery import Gallery


@dataclass(frozen=True)
class Page:
    """What a report says, from top to bottom."""

    kind: str
    name: str
    about: Sequence[str]  # A few words each, for the line under the name.
    verdict: str
    findings: Sequence[str]
    sections: Mapping[str, Sequence[Panel]]
    gallery: Gallery


def render(page: Page, photos: Mapping[str, str]) -> str:
    """The whole file. Its policy lets the browser run this one script, and fetch nothing."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": "{:.1%}".format, "thousands": "{:,}".format}
    script = (files(__package__) / "page" / "gallery.js").read_text(encoding="utf-8")
    return environment.get_template("page.html").render(
        page=page,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        packed=page.gallery.packed(photos),
        photo_count=len(photos),
        image_count=len(set(filter(None, page.gallery.records["image"]))),
    )

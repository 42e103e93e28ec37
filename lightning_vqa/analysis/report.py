"""One self-contained HTML page for a run or an audit, made from the files in its folder."""

import base64
import io
import json
import random
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2

from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json, replacing
from lightning_vqa.metrics.categories import categories_of
from lightning_vqa.sources import Source

GALLERY_SIZE = 240
_THUMBNAIL, _CHARTED_TYPES = 224, 20


def write_report(folder: Path, source: Source, root: Path | None) -> Path:
    split = next(
        (name for name in ("all", "test", "val") if _is_scored(folder / "predictions" / f"{name}.jsonl")), None
    )
    if split is None:
        raise UserError(f"{folder} has no scored predictions. Is it a finished run, evaluation or audit?")
    with (folder / "predictions" / f"{split}.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    history = read_json(folder / "history.json") if (folder / "history.json").exists() else []
    page = _audit_page(folder) if (folder / "audit.json").exists() else _run_page(folder, split)
    gallery = random.Random(0).sample(rows, min(GALLERY_SIZE, len(rows)))
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters["percent"] = "{:.1%}".format
    html = environment.get_template("report.html").render(
        page,
        dataset=source.title,
        total=len(rows),
        groups=_by_group(rows),
        curves=_curves(history if isinstance(history, dict) else {"model": history}),
        gallery=gallery,
        photos=_thumbnails(source, root, sorted({row["image"] for row in gallery if row["image"]})),
    )
    with replacing(folder / "report.html") as scratch:
        scratch.write_text(html, encoding="utf-8")
    return folder / "report.html"


def _is_scored(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open(encoding="utf-8") as file:
        return "score" in json.loads(file.readline())
    return False


def _audit_page(folder: Path) -> dict[str, Any]:
    figures = read_json(folder / "audit.json")
    return {
        "title": "Audit",
        "findings": read_json(folder / "findings.json"),
        "bars": figures,
        "shown": "A+Q+I" if "A+Q+I" in figures else "A+Q",
        "types": list(figures["chance"]["by_type"])[:_CHARTED_TYPES],
    }


def _run_page(folder: Path, split: str) -> dict[str, Any]:
    metrics = read_json(folder / "metrics.json")
    own = {name.partition("/")[2]: value for name, value in metrics.items() if name.startswith(f"{split}/")}
    others = {"majority answer": "majority_accuracy", "without the image": "blind_accuracy"}
    bars = {label: {"accuracy": own[name]} for label, name in others.items() if name in own}
    bars["this model"] = {"accuracy": own["accuracy"], "low": own["accuracy_low"], "high": own["accuracy_high"]}
    finding = f"{own['accuracy']:.1%} on {own['questions']:,} {split} questions, with macro-F1 {own['macro_f1']:.1%}."
    return {"title": "Run", "findings": [finding], "bars": bars, "shown": "this model"}


def _by_group(rows: list[dict[str, Any]]) -> dict[str, dict[str, dict[str, float]]]:
    groups: dict[str, dict[str, list[float]]] = {"type": {}, "category": {}}
    for row in rows:
        groups["type"].setdefault(row["type"], []).append(row["score"])
        for category in categories_of(row["question"]):
            groups["category"].setdefault(category, []).append(row["score"])
    return {
        kind: {
            f"{name} ({len(scores):,})": {"accuracy": sum(scores) / len(scores)}
            for name, scores in sorted(members.items(), key=lambda member: -len(member[1]))[:_CHARTED_TYPES]
        }
        for kind, members in groups.items()
        if members
    }


def _curves(histories: dict[str, list[dict[str, float]]]) -> list[dict[str, Any]]:
    """Lines as points in a 100 x 100 box."""
    charts = []
    for key, title in (("train/loss", "Training loss"), ("val/accuracy", "Validation accuracy")):
        series = {name: [epoch[key] for epoch in history] for name, history in histories.items() if history}
        if not series:
            continue
        low, high = min(map(min, series.values())), max(map(max, series.values()))
        epochs = max(map(len, series.values()))
        lines = {
            name: " ".join(
                f"{100 * epoch / max(epochs - 1, 1):.1f},{100 * (high - value) / (high - low or 1):.1f}"
                for epoch, value in enumerate(values)
            )
            for name, values in series.items()
        }
        charts.append({"title": title, "low": low, "high": high, "epochs": epochs, "lines": lines})
    return charts


def _thumbnails(source: Source, root: Path | None, names: list[str]) -> dict[str, str]:
    """Base64 JPEGs of the images that are at hand."""
    thumbnails = {}
    with suppress(UserError):
        for name, content in source.images(root).read(names):
            with suppress(UserError):
                picture, jpeg = open_picture(content or b"", _THUMBNAIL), io.BytesIO()
                picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
                picture.save(jpeg, "JPEG", quality=70)
                thumbnails[name] = base64.b64encode(jpeg.getvalue()).decode()
    return thumbnails

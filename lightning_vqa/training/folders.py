"""The folder of a run, an evaluation or an audit."""

from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from lightning_vqa.errors import UserError

CONFIG, CHECKPOINT = "config.yaml", "last.ckpt"


def check_unused(out: Path | None) -> None:
    if out and out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(
            f"{out} is not empty. Choose another --out or, to continue a training run, pass --resume {out}."
        )


def new_folder(out: Path | None, name: str) -> Path:
    """`out`, or a fresh folder under runs/. Nothing is ever overwritten."""
    check_unused(out)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        return out
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{name.lower()}"
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def saved_data_options(run: Path) -> dict[str, Any]:
    if not (run / CONFIG).exists():
        raise UserError(f"{run} has no {CONFIG}, so it is not a run's folder.")
    return yaml.safe_load((run / CONFIG).read_text(encoding="utf-8"))["data"]

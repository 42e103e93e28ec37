"""The folder of a run, an evaluation or an audit. Nothing here imports torch."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json


def check_unused(out: str | Path | None) -> None:
    """Refuse a folder that holds anything: nothing is ever overwritten."""
    path = Path(out).expanduser() if out else None
    if path and path.exists() and (path.is_file() or any(path.iterdir())):
        raise UserError(f"{out} is not empty. Choose another `out` or, to continue a training run, `resume={out}`.")


@dataclass(frozen=True)
class RunFolder:
    """Where each of a run's files is."""

    path: Path

    @classmethod
    def create(cls, out: str | Path | None, name: str) -> "RunFolder":
        """`out`, or a fresh folder under runs/ whose name ends in `name`."""
        check_unused(out)
        if out:
            (path := Path(out).expanduser()).mkdir(parents=True, exist_ok=True)
            return cls(path)
        stem = f"{datetime.now():%Y%m%d-%H%M%S}-{name.lower()}"
        for attempt in count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                path.mkdir(parents=True)
                break
            except FileExistsError:
                continue
        return cls(path)

    @property
    def config(self) -> Path:
        """The resolved config."""
        return self.path / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        """What a resumed run continues from."""
        return self.path / "last.ckpt"

    @property
    def data_fingerprint(self) -> Path:
        """A hash of the data, by which a resumed run knows that it has not changed."""
        return self.path / "data.hash"

    @property
    def model(self) -> Path:
        """The saved model's folder."""
        return self.path / "model"

    @property
    def footprint(self) -> Path:
        """The rows, photos and groups that the model has met."""
        return self.path / "footprint.safetensors"

    @property
    def metrics(self) -> Path:
        """The scores. They are written last, so a run that has them is finished."""
        return self.path / "metrics.json"

    @property
    def has_checkpoint(self) -> bool:
        """Whether any training has been saved, for the run or for one of its seeds or folds."""
        return any(self.path.rglob("*.ckpt"))

    def predictions(self, split: str) -> Path:
        """A split's questions with their predictions."""
        return self.path / "predictions" / f"{split}.jsonl"

    def of_seed(self, seed: int) -> "RunFolder":
        """The folder of one of several seeds."""
        return RunFolder(self.path / f"seed-{seed}")

    def predicted_splits(self) -> list[str]:
        """The splits that have predictions."""
        return [name for name in ("all", "train", "val", "test", "test-dev") if self.predictions(name).exists()]

    def read_config(self) -> dict[str, Any]:
        """The config's values."""
        if not self.config.exists():
            raise UserError(f"{self.path} has no {self.config.name}, so it is not a run's folder.")
        return yaml.safe_load(self.config.read_text(encoding="utf-8"))

    def read_metrics(self) -> dict[str, float]:
        """The scores."""
        return read_json(self.metrics)

    def read_predictions(self, split: str) -> Iterator[dict[str, Any]]:
        """Each of a split's records."""
        with self.predictions(split).open(encoding="utf-8") as file:
            yield from map(json.loads, file)

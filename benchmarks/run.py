"""Time the product beside a plain PyTorch baseline, and print medians and ratios."""

import argparse
import json
import os
import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from unittest.mock import patch

import generated
import images
import plain
import torch
import training

from lightning_vqa.analysis.tables import format_table
from lightning_vqa.files import cache_folder
from lightning_vqa.training.trainers import default_precision

COMPARISONS = {
    comparison.__name__: comparison
    for comparison in (
        training.mlp_train,
        training.time_to_accuracy,
        training.mlp_score,
        training.open_train,
        training.open_time_to_accuracy,
        images.features,
        images.features_half,
        images.hub_features,
        images.same_photo,
    )
}


class NoSample(Exception):
    pass


@dataclass
class Setup:
    folder: Path
    data: Path
    precision: str
    repeats: int
    seeds: int

    def __post_init__(self):
        # Made-up features and weights must never reach the user's own caches.
        self._users_cache = cache_folder()
        os.environ["LIGHTNING_VQA_CACHE"] = str(self.folder / "cache")
        torch.hub.set_dir(self.folder / "torch")
        generated.write_backbone_weights()
        self.vectors = generated.write_word_vectors(self.folder / "vectors.bin")

    def sample(self, name):
        if not (self.data / name).exists():
            raise NoSample(f"needs {self.data / name}")
        return self.data / name

    def users_cache(self):
        return patch.dict(os.environ, LIGHTNING_VQA_CACHE=str(self._users_cache))

    @contextmanager
    def empty_cache(self):
        with patch.dict(os.environ, LIGHTNING_VQA_CACHE=tempfile.mkdtemp(dir=self.folder)):
            yield

    def alternate(self, *sides, repeats=None):
        """Each side's median seconds, taking turns."""

        def seconds(side):
            start = plain.now()
            side()
            return plain.now() - start

        turns = [[seconds(side) for side in sides] for _ in range(repeats or self.repeats)]
        return [median(times) for times in zip(*turns, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"By default all: {', '.join(COMPARISONS)}.")
    parser.add_argument("--json", action="store_true", help="Print each name with its ratio.")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="Real data: see docs/performance.md.")
    parser.add_argument("--precision", choices=training.HALVES, default=default_precision(), help="For both sides.")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=3, help="For the times to an accuracy.")
    options = parser.parse_args()
    ratios, lines = {}, []
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        setup = Setup(Path(folder), options.data, options.precision, options.repeats, options.seeds)
        for name in options.names or COMPARISONS:
            try:
                baseline, ours, note = COMPARISONS[name](setup)
                ratios[name] = round(baseline / ours, 2)
                lines.append([name, f"{baseline:.3g}", f"{ours:.3g}", f"{ratios[name]:.1f}x", note])
            except NoSample as reason:
                lines.append([name, "", "", "", f"not run: {reason}"])
            print("Result:", *lines[-1])
    table = format_table(["path", "baseline, s", "ours, s", "ratio", "measured on"], lines)
    print(
        json.dumps(ratios)
        if options.json
        else f"{plain.DEVICE}, {torch.get_num_threads()} threads, {options.precision}\n{table}"
    )


if __name__ == "__main__":
    main()

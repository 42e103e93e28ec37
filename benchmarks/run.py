"""Time the product beside a baseline, and print the ratios."""

from lightning_vqa.process import tune_process

tune_process()  # As the command does, and for both sides.

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from unittest.mock import patch

import cold
import generated
import images
import plain
import sharing
import torch
import training
import vlm

from lightning_vqa.analysis.tables import format_table
from lightning_vqa.files import cache_folder
from lightning_vqa.training.trainers import default_precision

# Each takes a `Setup`, and gives the baseline's seconds, the product's, and a note on what was measured.
COMPARISONS = {
    comparison.__name__: comparison
    for comparison in (
        cold.best_cold,
        cold.best_open_cold,
        training.time_to_accuracy,
        training.open_time_to_accuracy,
        training.mlp_train,
        training.open_train,
        training.mlp_score,
        images.features,
        images.features_half,
        images.hub_features,
        images.same_photo,
        sharing.two_at_once,
        vlm.vlm_epoch,
        vlm.vlm_epoch_one_question,
        vlm.vlm_epoch_conversations,
        vlm.vlm_run,
        vlm.vlm_choices,
        vlm.vlm_choices_shared_photo,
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
    photos: int
    random_vlm: bool

    def __post_init__(self):
        # Made-up features and weights must never reach the user's own caches.
        self._users_cache = cache_folder()
        os.environ["LIGHTNING_VQA_CACHE"] = str(self.folder / "cache")
        torch.hub.set_dir(self.folder / "torch")

    @cached_property
    def vectors(self):
        return generated.write_word_vectors(self.folder / "vectors.bin")

    def sample(self, name):
        if not (self.data / name).exists():
            raise NoSample(f"needs {self.data / name}")
        return self.data / name

    def users_cache(self):
        return patch.dict(os.environ, LIGHTNING_VQA_CACHE=str(self._users_cache))

    def empty_cache(self):
        return patch.dict(os.environ, LIGHTNING_VQA_CACHE=tempfile.mkdtemp(dir=self.folder))

    def alternate(self, *sides, repeats=None):
        """Each side's median seconds, taking turns."""
        turns = [[plain.seconds(side) for side in sides] for _ in range(repeats or self.repeats)]
        return [median(times) for times in zip(*turns, strict=True)]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"By default all: {', '.join(COMPARISONS)}.")
    parser.add_argument("--json", action="store_true", help="Print each name with its ratio.")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="Real data: see docs/performance.md.")
    parser.add_argument("--precision", choices=training.HALVES, default=default_precision(), help="Of training.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=1, help="For the times to an accuracy.")
    parser.add_argument("--photos", type=int, default=120, help="How much of a sample a cold start takes.")
    parser.add_argument("--random-vlm", action="store_true", help="An untrained model and made-up data: no network.")
    parser.add_argument("--cpu-time", action="store_true", help="On a busy machine, with OMP_NUM_THREADS=1.")
    options = parser.parse_args()
    if unknown := set(options.names) - COMPARISONS.keys():
        parser.error(f"there is no {', '.join(unknown)}. The names are {', '.join(COMPARISONS)}.")
    return options


def main():
    options, ratios, lines = parse_options(), {}, []
    if options.cpu_time:
        plain.clock = lambda: time.process_time() + os.times().children_user + os.times().children_system
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        setup = Setup(
            Path(folder),
            options.data,
            options.precision,
            options.repeats,
            options.seeds,
            options.photos,
            options.random_vlm,
        )
        for name in options.names or COMPARISONS:
            try:
                baseline, ours, note = COMPARISONS[name](setup)
                ratios[name] = round(baseline / ours, 2)
                lines.append([name, f"{baseline:.3g}", f"{ours:.3g}", f"{ratios[name]:.2f}x", note])
            except NoSample as reason:
                lines.append([name, "", "", "", f"not run: {reason}"])
            print("\nResult:", *lines[-1], flush=True)
    machine = f"{plain.DEVICE}, {torch.get_num_threads()} threads, {options.precision}"
    table = format_table(["path", "baseline, s", "ours, s", "ratio", "measured on"], lines)
    print(json.dumps(ratios) if options.json else f"{machine}\n{table}")


if __name__ == "__main__":
    main()

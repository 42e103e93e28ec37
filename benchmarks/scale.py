"""Start-up time, private memory and training speed of `fit`, on generated data in VQA's official files. Linux only."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import generated
from lightning.pytorch import Callback

from lightning_vqa.analysis.tables import format_table

SIZES = {  # Questions, then photos.
    "vqa_v1": ({"train2014": 250_000, "val2014": 12_000}, {"train2014": 80_000, "val2014": 4_000}),
    "vqa_v2": (
        {"train2014": 443_757, "val2014": 214_354, "test2015": 447_793},
        {"train2014": 82_783, "val2014": 40_504, "test2015": 81_434},
    ),
    "ten_times_v1": ({"train2014": 2_500_000, "val2014": 120_000}, {"train2014": 800_000, "val2014": 40_000}),
}


class Stopwatch(Callback):
    def __init__(self, path: str, stop_at_first_step: bool):
        self.path, self.stop_at_first_step, self.questions = Path(path), stop_at_first_step, 0

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        if index == 0:
            self.first_step = time.time()
        else:
            self.questions += len(batch)
        self.last_step = time.time()
        if self.stop_at_first_step:
            self.on_train_end(trainer, module)
            sys.exit()

    def on_train_end(self, trainer, module):
        self.path.write_text(json.dumps([self.first_step, (self.last_step - self.first_step) / max(self.questions, 1)]))


def fit(folder, steps):
    """Seconds to the first step, seconds a question, and peak private memory in GB."""
    stopwatch = {
        "class_path": "scale.Stopwatch",
        "init_args": {"path": str(folder / "times"), "stop_at_first_step": not steps},
    }
    command = [
        sys.executable,
        "-m",
        "lightning_vqa",
        "fit",
        "--config=conf/lstm.yaml",
        "--config=conf/data/vqa_v2.yaml",
    ]
    command += [
        f"--data.root={folder / 'data'}",
        "--trainer.max_epochs=1",
        f"--trainer.limit_train_batches={steps or 1}",
    ]
    environment, start, peak = os.environ | {"PYTHONPATH": str(Path(__file__).parent.absolute())}, time.time(), 0
    process = subprocess.Popen(
        [*command, f"--trainer.callbacks={json.dumps([stopwatch])}"], cwd=folder, env=environment, stdout=sys.stderr
    )
    while process.poll() is None:
        if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = max(peak, int(found[1]) * 1024 / 1e9)
        time.sleep(0.05)
    if process.returncode:
        sys.exit("The run failed.")
    first_step, per_question = json.loads((folder / "times").read_text())
    return first_step - start, per_question, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--steps", type=int, default=300, help="Training steps before the final evaluation.")
    options, lines = parser.parse_args(), []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as name:
            os.environ["LIGHTNING_VQA_CACHE"] = f"{name}/cache"
            generated.write_vqa_v2(Path(name, "data"), *SIZES[size])
            cold, _, cold_peak = fit(Path(name), 0)
            warm, per_question, peak = fit(Path(name), options.steps)
            lines.append(
                [size, f"{cold:.0f}", f"{warm:.1f}", f"{1e6 * per_question:.0f}", f"{max(peak, cold_peak):.1f}"]
            )
    print(
        format_table(
            ["data", "first start, s", "warm start, s", "training, µs a question", "private memory, GB"], lines
        )
    )


if __name__ == "__main__":
    main()

"""Two commands at once."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean


def training_seconds(setup, count, environment=os.environ):
    """The mean training time of `count` commands that start together."""
    runs = [Path(tempfile.mkdtemp(dir=setup.folder), "run") for _ in range(count)]
    command = [
        sys.executable,
        "-m",
        "lightning_vqa",
        "fit",
        "--config=conf/lstm.yaml",
        "--config=conf/data/vqa_v2.yaml",
    ]
    command += [f"--data.root={setup.sample('vqa-v2-text')}", "--model.network.inputs=Q", "--trainer.max_epochs=2"]
    command += ["--wandb=false"]
    processes = [subprocess.Popen([*command, f"--out={run}"], env=environment, stdout=sys.stderr) for run in runs]
    if any(list(map(subprocess.Popen.wait, processes))):
        sys.exit("A run failed.")
    return mean(json.loads((run / "metrics.json").read_text())["time/train_seconds"] for run in runs)


def two_at_once(setup):
    alone, together = training_seconds(setup, 1), training_seconds(setup, 2)
    spinning = training_seconds(setup, 1, os.environ | {"GOMP_SPINCOUNT": "300000"})  # GNU OpenMP's own default.
    return alone, together, f"training alone, then beside another; alone with spinning threads takes {spinning:.3g} s"

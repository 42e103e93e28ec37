"""Running the product as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

from lightning_vqa import cli
from tests.support.tiny_models import BACKBONE

PROJECT = Path(__file__).parents[2]
QUICK = {
    "data.image_encoder": BACKBONE,
    "data.text_encoder": "train",
    "data.batch_size": 16,
    "data.least_steps": 1,
    "trainer.max_epochs": 2,
    "wandb": False,
    "blind_baseline": False,
    "cross_validate": False,
}


def run(*arguments):
    cli.main([str(argument) for argument in arguments])


def fit_arguments(recipe, root, *options, data="table", epochs=2):
    return [
        *("--config", f"conf/{recipe}.yaml", "--config", f"conf/data/{data}.yaml"),
        *("--data.least_steps", 1),
        *(["--data.root", root] if root else []),
        *("--data.image_encoder", BACKBONE, "--data.text_encoder", "train", "--data.batch_size", 16),
        *("--trainer.max_epochs", epochs, "--wandb", "false", "--blind_baseline", "false", "--cross_validate", "false"),
        *(["--model.network.hidden", 64] if "mlp" in recipe else []),
        *options,
    ]


def fit(recipe, root, out, *options, **settings):
    run("fit", *fit_arguments(recipe, root, *options, **settings), "--out", out)
    return metrics_of(out)


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def predictions_of(folder, split="test"):
    return [json.loads(line) for line in (folder / "predictions" / f"{split}.jsonl").read_text().splitlines()]


def start(*arguments, **environment):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"OMP_NUM_THREADS": "1"} | environment
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    return output


def python(*arguments, **environment):
    return finish(start(*arguments, **environment))

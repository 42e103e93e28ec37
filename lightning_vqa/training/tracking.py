"""Weights & Biases, with nothing of the user's data or machine in what it sends."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import WandbLogger

from lightning_vqa.files import read_json, write_json
from lightning_vqa.messages import log
from lightning_vqa.training.settings import flat_config

PROJECT = "lightning-vqa"
_PRIVATE = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "docker": "",
    "host": "",
    "program": "fit",
    "program_abspath": "",
    "program_relpath": "",
    "quiet": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


class RunLogger(WandbLogger):
    """Sends a run's flat recipe and its scores."""

    def log_hyperparams(self, params: Any) -> None:
        """Leave out the module's own, which the flat recipe holds under names that every model shares."""

    def log_results(self, recipe: dict[str, Any], metrics: dict[str, float]) -> None:
        """Send the final scores, less those whose names hold the values of the user's columns."""
        self.log_recipe(recipe)
        self.experiment.summary.update({name: value for name, value in metrics.items() if "/by/" not in name})

    def log_recipe(self, recipe: dict[str, Any]) -> None:
        """Send the settings."""
        self.experiment.config.update(flat_config(recipe), allow_val_change=True)


@contextmanager
def tracked(folder: Path) -> Iterator[RunLogger | None]:
    """A logger for the run in this folder, which is resumed if it has one. The user's own W&B runs are untouched."""
    import wandb

    with ExitStack() as afterwards:
        if "WANDB_SERVICE" not in os.environ:  # Nobody else has started W&B's helper process.
            afterwards.callback(wandb.teardown)
        logging.getLogger("wandb").addFilter(_is_warning)  # Its debug log would otherwise note the folder's path.
        afterwards.callback(logging.getLogger("wandb").removeFilter, _is_warning)
        if (mode := chosen_mode()) == "disabled":  # W&B would leave a stand-in behind as `wandb.run`.
            yield None
            return
        try:
            run = _start(folder, mode)
        except wandb.Error as error:
            log.warning(f"W&B cannot be reached ({error}), so this run logs offline.")
            run = _start(folder, "offline")
        write_json(folder / "wandb.json", {"id": run.id})
        with run:
            yield RunLogger(experiment=run)


def chosen_mode() -> str:
    """The mode that the user set, as with `wandb offline`. By default online with a login, and otherwise offline."""
    import wandb

    mode = wandb.setup().settings.mode
    if mode != "online":
        return mode
    if wandb.run:  # The user's own run, beside which `login` always says yes.
        return "offline" if wandb.run.disabled or wandb.run.offline else "online"
    try:
        return "online" if wandb.login(prompt=False, verify=False) else "offline"
    except wandb.Error as error:
        log.warning(f"W&B refuses your login ({error}), so this run logs offline.")
        return "offline"


def _start(folder: Path, mode: Any) -> Any:
    import wandb

    record = folder / "wandb.json"
    return wandb.init(
        project=os.environ.get("WANDB_PROJECT", PROJECT),
        id=read_json(record)["id"] if record.exists() else None,
        resume="allow" if mode == "online" else None,
        reinit="create_new",
        dir=folder,
        mode=mode,
        settings=wandb.Settings(**_PRIVATE),
    )


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING

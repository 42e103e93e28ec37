"""Weights & Biases, with nothing of the user's data or machine in what it sends."""

import logging
import netrc
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from lightning.pytorch.loggers import WandbLogger

from lightning_vqa.files import read_json, write_json

PROJECT = "lightning-vqa"


def start_logger(folder: Path) -> WandbLogger:
    """Online when the user is logged in, and otherwise offline. A folder's run is resumed."""
    import wandb

    # Its debug log would otherwise note the folder's path.
    logging.getLogger("wandb").addFilter(_is_warning)
    record = folder / "wandb.json"
    settings = wandb.Settings(
        console="off",
        disable_code=True,
        disable_git=True,
        disable_job_creation=True,
        docker="",
        host="",
        program="fit",
        program_abspath="",
        program_relpath="",
        quiet=True,
        x_disable_machine_info=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_save_requirements=False,
    )
    mode = os.environ.get("WANDB_MODE") or ("online" if _logged_in() else "offline")

    def start(mode: Any) -> Any:
        return wandb.init(
            project=os.environ.get("WANDB_PROJECT", PROJECT),
            id=read_json(record)["id"] if record.exists() else None,
            resume="allow" if mode == "online" else None,
            dir=folder,
            mode=mode,
            settings=settings,
        )

    try:
        run = start(mode)
    except wandb.Error as error:
        print(f"W&B cannot be reached ({error}), so this run logs offline.")
        wandb.teardown()
        run = start("offline")
    write_json(record, {"id": run.id})
    return WandbLogger(experiment=run)


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING


def _logged_in() -> bool:
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    with suppress(OSError, netrc.NetrcParseError):
        if netrc.netrc(os.environ.get("NETRC")).authenticators(host):
            return True
    return bool(os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"))

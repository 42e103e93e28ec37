"""Answer questions over HTTP, as JSON."""

import argparse
import os
from functools import partial
from typing import TYPE_CHECKING

from lightning_vqa.cli.listening import LOOPBACK, check_port, stop_cleanly_when_terminated
from lightning_vqa.cli.loading import add_model_options, load
from lightning_vqa.errors import UserError, require
from lightning_vqa.messages import log
from lightning_vqa.process import tune_process

if TYPE_CHECKING:
    from lightning_vqa.inference.model import VQAModel

_KEY = "LIT_SERVER_API_KEY"


def main(arguments: list[str]) -> None:
    """Parse the arguments, and serve until interrupted."""
    parser = argparse.ArgumentParser("lightning-vqa serve", description=__doc__)
    add_model_options(parser)
    add = parser.add_argument
    add("--host", choices=[LOOPBACK, "0.0.0.0", "::"], default=LOOPBACK, help="By default only this machine can ask.")
    add("--port", type=int, default=8000, help="By default 8000.")
    add("--key", default=os.environ.get(_KEY), help=f"What requests must send as X-API-Key. By default ${_KEY}.")
    add("--batch_size", type=int, default=16, help="The most requests that are answered together. By default 16.")
    add("--max_megabytes", type=float, default=20, help="The largest request. By default 20.")
    options = parser.parse_args(arguments)
    if options.batch_size < 1 or options.max_megabytes <= 0:
        raise UserError("--batch_size and --max_megabytes must be above 0.")
    if options.key == "":
        raise UserError(f"The key is empty. Give one, or leave out both --key and {_KEY}.")
    require("litserve")
    from lightning_vqa.inference.server import serve

    check_port(options.host, options.port)
    if options.host != LOOPBACK and not options.key:
        log.warning(f"Anyone who can reach this machine can use the model. To need a key, set {_KEY}.")
    stop_cleanly_when_terminated()
    limits = options.batch_size, int(options.max_megabytes * 1e6)
    serve(partial(_load_in_worker, options), options.host, options.port, options.key, *limits)


def _load_in_worker(options: argparse.Namespace) -> "VQAModel":
    tune_process()
    return load(options)

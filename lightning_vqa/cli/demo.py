"""Serve a page, on this machine only, for asking a model about photos."""

import argparse
import os
import tempfile
from pathlib import Path

from lightning_vqa.cli.listening import LOOPBACK, check_port, stop_cleanly_when_terminated
from lightning_vqa.cli.loading import add_model_options, load
from lightning_vqa.errors import require


def main(arguments: list[str]) -> None:
    """Parse the arguments, and serve the page until interrupted."""
    parser = argparse.ArgumentParser("lightning-vqa demo", description=__doc__)
    add_model_options(parser)
    parser.add_argument("--port", type=int, help="By default the first free one from 7860.")
    options = parser.parse_args(arguments)
    if options.port is not None:
        check_port(LOOPBACK, options.port)
    stop_cleanly_when_terminated()
    with tempfile.TemporaryDirectory(prefix="lightning-vqa-demo-") as uploads:
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_RUN_HISTORY="False", GRADIO_TEMP_DIR=uploads)
        require("gradio")
        from lightning_vqa.inference.demo import launch

        model = load(options)
        model.warm_up()
        name = (model.run or Path(options.model).resolve()).name if Path(options.model).exists() else options.model
        launch(model, name, Path(uploads), LOOPBACK, options.port)

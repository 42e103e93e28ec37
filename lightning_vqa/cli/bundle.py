"""Save a model with its frozen encoders, as one folder that answers with no network."""

import argparse
from pathlib import Path

from lightning_vqa.cli import tell
from lightning_vqa.cli.loading import add_model_options, load


def main(arguments: list[str]) -> None:
    """Parse the arguments, and write the folder."""
    parser = argparse.ArgumentParser("lightning-vqa bundle", description=__doc__)
    add_model_options(parser)
    parser.add_argument("folder", type=Path, help="The folder to write.")
    parser.add_argument("--overwrite", action="store_true", help="Replace another model that is in that folder.")
    options = parser.parse_args(arguments)
    folder = options.folder.expanduser()
    load(options).save_pretrained(folder, with_encoders=True, overwrite=options.overwrite)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    tell(f"The model and its encoders are in {folder} ({size / 1e6:,.0f} MB).")

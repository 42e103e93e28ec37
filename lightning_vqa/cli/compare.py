"""Print a table of runs, best on validation first, and test the best against those on the same questions."""

import argparse
from pathlib import Path

from lightning_vqa.analysis.comparison import compare
from lightning_vqa.cli import tell


def main(arguments: list[str]) -> None:
    """Parse the arguments, and print the comparison."""
    parser = argparse.ArgumentParser("lightning-vqa compare", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("runs")], help="Runs, or folders of runs.")
    tell(str(compare(*parser.parse_args(arguments).folders)))

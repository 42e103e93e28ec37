"""Write a self-contained HTML report into the folder of a run, an evaluation or an audit."""

import argparse

from lightning_vqa.analysis.report import PHOTOS, write_report


def main(arguments: list[str]) -> None:
    """Parse the arguments, and write the report."""
    parser = argparse.ArgumentParser("lightning-vqa report", description=__doc__)
    add = parser.add_argument
    add("folder", help="The folder of a run, an evaluation or an audit.")
    add("data", nargs="?", help="Where the data is now, if it has moved. Only its photos are read.")
    add("--split", help="The split to report on. By default test, or else whichever was scored.")
    add("--photos", type=int, default=PHOTOS, help=f"The most photos to put in the page. By default {PHOTOS}.")
    print(f"The report is {write_report(**vars(parser.parse_args(arguments)))}")

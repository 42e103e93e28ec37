"""Write a self-contained HTML report into the folder of a run, an evaluation or an audit."""

import argparse
from pathlib import Path

from jsonargparse import Namespace

from lightning_vqa.analysis.report import write_report
from lightning_vqa.cli.configs import data_options, data_parser


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("lightning-vqa report", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args(arguments).folder
    options = data_options(folder)
    data = data_parser("report", None).instantiate(Namespace(data=options.clone().update(None, "root"))).data
    print(f"The report is {write_report(folder, data.source, options.root and Path(options.root))}")

"""Write a self-contained HTML report into the folder of a run, an evaluation or an audit."""

from pathlib import Path

from jsonargparse import ArgumentParser

from lightning_vqa.analysis.report import write_report
from lightning_vqa.sources import EasyVQA, Source
from lightning_vqa.training.folders import saved_data_options


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(prog="lightning-vqa report", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args(arguments).folder
    data = saved_data_options(folder)
    print(f"The report is {write_report(folder, _source(data['source']), data['root'] and Path(data['root']))}")


def _source(config: dict | None) -> Source:
    """Built without the DataModule, whose imports take far longer than the report."""
    parser = ArgumentParser()
    parser.add_argument("--source", type=Source | None)
    return parser.instantiate(parser.parse_object({"source": config})).source or EasyVQA()

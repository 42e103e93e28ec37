"""Train a model, test it, and save it."""

import sys

from lightning_vqa.cli import tell
from lightning_vqa.cli.arguments import one_path, split_arguments
from lightning_vqa.sources import EasyVQA
from lightning_vqa.training.config import Config
from lightning_vqa.training.folders import RunFolder
from lightning_vqa.training.options import fit_parser
from lightning_vqa.training.run import train
from lightning_vqa.training.scores_text import describe_scores


def main(arguments: list[str]) -> None:
    """Parse the arguments, train, and print the scores."""
    parser = fit_parser(__doc__)
    operands, options = split_arguments(parser, arguments)
    model = train(Config(parser, options, one_path(operands)))
    if not model.run:  # Among ranks, only the first has the run's folder.
        return
    folder = RunFolder(model.run)
    tell(f"\n{describe_scores(model.metrics, folder.predicted_splits())}\n\nThe model is in {folder.model}")
    if model.trained.dataset == EasyVQA.title:
        program = "python scripts/fit.py" if sys.argv[0].endswith("fit.py") else "lightning-vqa fit"
        tell(f"For real photos, train on Visual7W: {program} --config conf/mlp.yaml --config conf/data/visual7w.yaml")

"""Score a saved model. By default the data is that of the run that made it."""

from lightning_vqa.cli import own_network, tell
from lightning_vqa.cli.arguments import one_path, split_arguments
from lightning_vqa.errors import UserError
from lightning_vqa.inference.folder import load_model, run_of
from lightning_vqa.training.config import Config
from lightning_vqa.training.evaluation import evaluate
from lightning_vqa.training.options import evaluate_parser
from lightning_vqa.training.scores_text import describe_scores


def main(arguments: list[str]) -> None:
    """Parse the arguments, score the model, and print the scores."""
    parser = evaluate_parser(__doc__)
    operands, options = split_arguments(parser, arguments, lists=["--splits"])
    if not operands:
        raise UserError("Name the model to score: its folder, its run's folder or a Hub id.")
    model, config = operands[0], Config(parser, options, one_path(operands[1:]))
    done = evaluate(load_model(model, own_network(config.given("network"))), run_of(model), config)
    if done.splits:
        tell(f"\n{describe_scores(done.metrics, done.splits)}")
    if done.folder:
        tell(f"Predictions are in {done.folder}")

"""List the data's right answers that are nearest to some texts, by the cosine of their text features."""

from lightning_vqa.analysis.neighbours import nearest_answers
from lightning_vqa.analysis.tables import format_table
from lightning_vqa.cli import tell
from lightning_vqa.cli.arguments import split_arguments
from lightning_vqa.errors import UserError
from lightning_vqa.training.config import Config
from lightning_vqa.training.options import data_parser


def main(arguments: list[str]) -> None:
    """Parse the arguments, and print a column of neighbours for each text."""
    parser = data_parser("neighbours", __doc__, "TEXT...")
    parser.add_argument("--count", type=int, default=5, help="How many neighbours each text gets.")
    texts, options = split_arguments(parser, arguments)
    if not texts:
        raise UserError("Give the texts to find neighbours of.")
    settings = Config(parser, options).parse()
    nearest = nearest_answers(settings.make_data(), texts, settings["count"])
    ranks = zip(*nearest.values(), strict=False)
    tell(format_table(list(nearest), [[f"{text} ({cosine:.2f})" for text, cosine in rank] for rank in ranks]))

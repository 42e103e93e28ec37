"""List the data's right answers that are nearest to some texts, by the cosine of their text features."""

from lightning_vqa.analysis.neighbours import nearest_answers
from lightning_vqa.analysis.tables import format_table
from lightning_vqa.cli.configs import data_parser, plain_errors


def main(arguments: list[str]) -> None:
    parser = data_parser("neighbours", __doc__)
    parser.add_argument("answers", nargs="+", help="The texts to find neighbours of.")
    parser.add_argument("--count", type=int, default=5)
    options = parser.parse_args(arguments)
    with plain_errors():
        data = parser.instantiate(options).data
    nearest = nearest_answers(data, options.answers, options.count)
    ranks = zip(*nearest.values(), strict=False)
    print(format_table(list(nearest), [[f"{text} ({cosine:.2f})" for text, cosine in rank] for rank in ranks]))

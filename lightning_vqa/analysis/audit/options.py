"""The options of the `audit` command and function."""

from lightning_vqa.analysis.audit.repair import MEANING_ENCODER
from lightning_vqa.training.options import Parser, data_parser


def audit_parser(description: str | None = None) -> Parser:
    """The data's options, and the audit's own."""
    parser = data_parser("audit", description)
    add = parser.add_argument
    add("--out", type=str | None, help="The audit's folder. By default a new one under runs/.")
    add("--predictions", type=list[str] | str | None, help="Files of other models' replies, to score and to rank.")
    add("--language_model", type=str | None, help="A pretrained model to ask each question without its image.")
    add("--repair", type=bool, default=False, help="Write the data with new decoys, and audit that too.")
    add("--meaning_encoder", default=MEANING_ENCODER, help="What repair finds paraphrases and similar questions by.")
    add("--check_labels", type=bool, default=True, help="Rank the labels of all splits by how likely they are wrong.")
    add("--epochs", type=int, default=8, help="Epochs for each trained probe.")
    add("--repeats", type=int, default=3, help="How often a probe that may be a shortcut is trained, in new folds.")
    add("--seed_everything", type=int, default=0, help="The seed of the folds and the probes.")
    return parser

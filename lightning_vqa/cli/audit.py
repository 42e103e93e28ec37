"""Find out whether a multiple-choice benchmark can be passed without the image, the question, or either."""

from pathlib import Path

import yaml
from lightning.pytorch import seed_everything

from lightning_vqa.analysis.audit import run_audit
from lightning_vqa.analysis.findings import read_predictions, write_audit
from lightning_vqa.analysis.repair import MEANING_ENCODER, repair
from lightning_vqa.analysis.report import write_report
from lightning_vqa.cli.configs import data_parser, dump_config, plain_errors
from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.training.folders import CONFIG, check_unused, new_folder


def main(arguments: list[str]) -> None:
    parser = data_parser("audit", __doc__)
    add = parser.add_argument
    add("--out", type=Path | None, help="The audit's folder. By default a new one under runs/.")
    add("--predictions", type=Path | None, help="Another model's answers, as a table with id and prediction columns.")
    add("--repair", action="store_true", help="Write the data with new decoys, and audit that too.")
    add("--meaning_encoder", default=MEANING_ENCODER, help="What --repair finds paraphrases and similar questions by.")
    add("--epochs", type=int, default=8, help="Epochs for each trained probe.")
    add("--seed_everything", type=int, default=0)
    options = parser.parse_args(arguments)
    check_unused(options.out)
    seed_everything(options.seed_everything, verbose=False)

    def audit(out: Path | None, model_predictions: dict[str, str] | None) -> tuple[VQAData, Path]:
        with plain_errors():
            data = parser.instantiate(options).data
        audited = run_audit(data, options.epochs)
        folder = new_folder(out, "audit")
        (folder / CONFIG).write_text(dump_config(parser, options), encoding="utf-8")
        print("", *write_audit(folder, audited, model_predictions), sep="\n")
        print(f"\nThe report is {write_report(folder, data.source, data.root)}\n")
        return data, folder

    data, folder = audit(options.out, options.predictions and read_predictions(options.predictions))
    if not options.repair:
        return
    repaired = repair(data, folder / "repaired", options.meaning_encoder)
    if not repaired.questions:
        raise UserError("No decoys were found: the right answers are all paraphrases of each other.")
    print(
        f"{repaired.questions:,} repaired questions are in {repaired.table}. For lack of fitting decoys, "
        f"{repaired.short:,} have fewer choices than before, and {repaired.dropped:,} more were left out.\n"
    )
    as_table = {
        "source": {"class_path": "Table", "init_args": {"answer_is": "text"}},
        "root": str(repaired.table),
        "image_encoder": data.image_encoder or data.source.image_encoder,
        "text_encoder": data.text_encoders or data.source.text_encoder,
    }
    options = parser.parse_object(
        {"data": yaml.safe_load(parser.dump(options))["data"] | as_table, "epochs": options.epochs}
    )
    audit(folder / "repaired-audit", None)

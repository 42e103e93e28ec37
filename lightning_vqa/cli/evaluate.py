"""Score a saved model. By default the data is that of the run that made it."""

from pathlib import Path

from jsonargparse import Namespace
from lightning.pytorch import Trainer

from lightning_vqa.cli.configs import data_parser, dump_config, plain_errors
from lightning_vqa.errors import UserError
from lightning_vqa.files import write_json
from lightning_vqa.hub import remote
from lightning_vqa.training.folders import CONFIG, check_unused, new_folder, saved_data_options
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.outputs import describe_scores, write_evaluation
from lightning_vqa.training.trainers import TRAINER_DEFAULTS, make_trainer


def main(arguments: list[str]) -> None:
    parser = data_parser("evaluate", __doc__)
    parser.add_argument("model", type=str, help="A model's folder, a run's folder or a Hub id.")
    parser.add_argument("--splits", nargs="+", default=["val", "test", "test-dev"], help="Their names, or `all`.")
    parser.add_argument("--out", type=Path | None, help="A folder for metrics, predictions and results files.")
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.set_defaults({f"trainer.{name}": value for name, value in TRAINER_DEFAULTS.items()})
    options = parser.parse_args(arguments)
    trained = remote.load(options.model)
    if options.data.source is None:
        options.data = _original_data(
            Path(options.model).expanduser().resolve(), options.data, parser.get_defaults().data
        )
    with plain_errors():
        objects = parser.instantiate(options)
        data, trainer = objects.data, make_trainer(**objects.trainer)
    if trainer.is_global_zero:
        check_unused(options.out)
    data.saved, data.evaluated = trained.preprocessing, options.splits
    if trained.recipe["data"]["source"]["class_path"] == type(data.source).__name__:  # Never score what it trained on.
        data.train_on_val = data.train_on_val or trained.recipe["data"]["train_on_val"]
    predictions = VQAModule.evaluating(trained).predict_held_out(trainer, data)
    if not trainer.is_global_zero:
        return
    unscored = not all(data.corpus.labelled[data.splits.rows[name]].all() for name in data.held_out)
    folder = new_folder(options.out, "evaluation") if options.out or unscored else None
    metrics = write_evaluation(folder, data, predictions)
    print(f"\n{describe_scores(metrics, data.held_out)}")
    if folder:
        write_json(folder / "metrics.json", metrics)
        (folder / CONFIG).write_text(dump_config(parser, options), encoding="utf-8")
        print(f"Predictions are in {folder}")


def _original_data(model: Path, given: Namespace, defaults: Namespace) -> Namespace:
    run = next((folder for folder in (model, model.parent) if (folder / CONFIG).exists()), None)
    if run is None:
        raise UserError("Name the data to score on, as in --config conf/data/table.yaml --data.root FOLDER.")
    original = data_parser("evaluate", None).parse_object({"data": saved_data_options(run)}).data
    original.image_encoder = original.text_encoder = None  # The model has its own, whatever became of those files.
    return original.update(Namespace({key: value for key, value in given.items() if value != defaults.get(key)}))

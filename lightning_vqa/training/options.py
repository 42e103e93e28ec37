"""The options of the commands and functions that read data. Their names are the same in both."""

import re
from typing import NoReturn

from jsonargparse import ArgumentParser
from lightning.pytorch import Trainer

from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import BadOption
from lightning_vqa.networks import Network
from lightning_vqa.sources import Source
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.trainers import TRAINER_DEFAULTS


class Parser(ArgumentParser):
    """Reports a mistake without the pages of usage that would bury it."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if not self.exit_on_error:
            super().error(message, ex)
        raise BadOption(re.sub(r"(?<![\w-])--([\w.+]+)(=\S*)?", r"`\1`", message))


def data_parser(command: str, description: str | None = None, operands: str = "[PATH]") -> Parser:
    """The `data` options, and stacked config files."""
    name = f"lightning-vqa {command}"
    parser = Parser(prog=name, usage=f"{name} {operands} [options]", description=description)
    parser.add_argument("-c", "--config", action="config", help="A recipe or an overlay. Later ones win.")
    parser.add_class_arguments(VQAData, "data", skip={"source", "root", "task"}, instantiate=False)
    parser.add_argument("--data.source", type=Source | None, help="The kind of data. By default it is recognised.")
    parser.add_argument("--data.root", type=str | None, help="The source's folder or table. The same as PATH.")
    return parser


def fit_parser(description: str | None = None) -> Parser:
    """The options of `fit` and `train`."""
    parser = _with_trainer(data_parser("fit", description))
    parser.add_class_arguments(VQAModule, "model", skip={"network"}, instantiate=False)
    add = parser.add_argument
    add("--model.network", type=Network | None, help="The network. By default one that suits the data.")
    add("--seed_everything", type=int, default=0, help="The seed, or the first of several.")
    add("--out", type=str | None, help="The run's folder. By default a new one under runs/.")
    add("--resume", type=str | None, help="A run's folder, to continue from its last checkpoint.")
    add("--init", type=str | None, help="A saved model to fine-tune. Its network replaces the recipe's.")
    add("--folds", type=int | None, help="Predict every question once, in this many folds by photo and group.")
    add("--cross_validate", type=bool | None, help="Validate in folds, then train on all. By default, on little data.")
    add("--seeds", type=int, default=1, help="Train this many times, and report the mean and the spread.")
    add("--wandb", type=bool, default=True, help="Log to W&B: online if logged in, otherwise offline.")
    add("--blind_baseline", type=bool | None, help="Also train without the image. By default, on your own data.")
    add("--push_to_hub", type=str | None, help="A Hub repo to upload the model to when training ends.")
    add("--public", type=bool, default=False, help="Make that repo public.")
    return parser


def evaluate_parser(description: str | None = None) -> Parser:
    """The options of `evaluate`."""
    parser = _with_trainer(data_parser("evaluate", description, "MODEL [PATH]"))
    add = parser.add_argument
    add("--splits", type=list[str], default=["val", "test", "test-dev"], help="Their names, or `all`.")
    add("--out", type=str | None, help="A folder for metrics, predictions and results files.")
    add("--network", type=str | None, help="Your own network's class, as package.module.Class.")
    return parser


def _with_trainer(parser: Parser) -> Parser:
    parser.add_class_arguments(Trainer, "trainer", fail_untyped=False, instantiate=False, sub_configs=True)
    parser.set_defaults({f"trainer.{name}": value for name, value in TRAINER_DEFAULTS.items()})
    return parser

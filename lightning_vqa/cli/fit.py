"""Train a model, test its best epoch, and save it."""

import sys
import warnings
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from lightning_vqa.cli.configs import Parser, dump_config, plain_errors
from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.hub import remote
from lightning_vqa.sources import EasyVQA
from lightning_vqa.training.folders import CONFIG, check_unused
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.outputs import describe_scores
from lightning_vqa.training.run import Run
from lightning_vqa.training.trainers import TRAINER_DEFAULTS, make_trainer


class FitCLI(LightningCLI):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add("--out", type=str | None, help="The run's folder. By default a new one under runs/.")
        add("--resume", type=str | None, help="A run's folder, to continue from its last checkpoint.")
        add("--init", type=str | None, help="A saved model to fine-tune. Its network replaces the recipe's.")
        add("--wandb", type=bool, default=True, help="Log to W&B: online if logged in, otherwise offline.")
        add("--blind_baseline", type=bool | None, help="Also train without the image. By default, on your own data.")
        add("--push_to_hub", type=str | None, help="A Hub repo to upload the model to when training ends.")
        add("--public", type=bool, default=False, help="Make that repo public.")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        return make_trainer(**self._get(self.config_init, "trainer"))


def main(arguments: list[str]) -> None:
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")
    if not arguments:
        raise UserError("Name a recipe, as in --config conf/mlp.yaml.")
    with plain_errors():
        cli = FitCLI(
            VQAModule,
            VQAData,
            args=[*_resumed_config(arguments), *arguments],
            run=False,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_class=Parser,
            parser_kwargs={"prog": "lightning-vqa fit", "description": __doc__},
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )
    options, module, data = cli.config.clone(), cli.model, cli.datamodule
    if options.resume and options.out:
        raise UserError("A resumed run stays in its own folder, so leave out --out.")
    out = Path(folder).expanduser() if (folder := options.resume or options.out) else None
    if cli.trainer.is_global_zero and not options.resume:
        check_unused(out)
    if options.init:
        start = remote.load(options.init)
        module.start_from(start)
        data.saved = start.preprocessing
    cli.config.update(None, "out").update(None, "resume")
    run = Run(
        cli.trainer,
        module,
        data,
        dump_config(cli.parser, cli.config),  # type: ignore[arg-type]
        out,
        resume=bool(options.resume),
        fine_tuned=bool(options.init),
        wandb=options.wandb,
        blind_baseline=data.source.own_data if options.blind_baseline is None else options.blind_baseline,
    )
    if not (result := run.execute()):
        return
    trained, metrics = result
    print(f"\n{describe_scores(metrics, list(data.held_out))}\n\nThe model is in {run.folder / 'model'}")
    if isinstance(data.source, EasyVQA):
        program = "python scripts/fit.py" if sys.argv[0].endswith("fit.py") else "lightning-vqa fit"
        print(f"For real photos, train on Visual7W: {program} --config conf/mlp.yaml --config conf/data/visual7w.yaml")
    if options.push_to_hub:
        print(remote.push(trained, options.push_to_hub, private=not options.public))


def _resumed_config(arguments: list[str]) -> list[str]:
    """A resumed run starts from its own config, which later options can still change."""
    for option, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if option.partition("=")[0] == "--resume":
            folder = Path(option.partition("=")[2] or following).expanduser()
            if not (folder / CONFIG).exists():
                raise UserError(f"There is no run to resume in {folder}. If it stopped while encoding, run it again.")
            return ["--config", str(folder / CONFIG)]
    return []

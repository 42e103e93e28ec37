"""Stacked config files, shared by the commands that read data."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import yaml
from lightning.pytorch.cli import LightningArgumentParser

from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.files import shipped


class Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if not self.exit_on_error:
            super().error(message, ex)
        raise UserError(f"{message}\nSee --help.")  # Without the pages of usage that would bury it.

    def parse_args(self, args: Any = None, *rest: Any, **options: Any) -> Any:
        return super().parse_args(args and list(_with_shipped_recipes(args)), *rest, **options)


def _with_shipped_recipes(arguments: list[str]) -> Iterator[str]:
    """`--config conf/...` works from any folder. A file that is really there comes first."""
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        option, _, name = argument.rpartition("=") if argument.startswith("--config=") else ("", "", argument)
        if (option or previous in ("--config", "-c")) and name.endswith((".yaml", ".yml")) and not Path(name).exists():
            if not (name.startswith("conf/") and (recipe := shipped("conf") / name.removeprefix("conf/")).is_file()):
                raise UserError(f"There is no config file {name}. The shipped ones are in {shipped('conf')}.")
            argument = f"--config={recipe}" if option else str(recipe)
        yield argument


def data_parser(command: str, description: str | None) -> Parser:
    parser = Parser(prog=f"lightning-vqa {command}", description=description or "")
    parser.add_argument("-c", "--config", action="config", help="A config file, such as conf/data/visual7w.yaml.")
    parser.add_lightning_class_args(VQAData, "data")
    return parser


def dump_config(parser: Parser, config: Any) -> str:
    """The resolved config, with absolute paths so that it works from any folder."""
    values = yaml.safe_load(parser.dump(config, skip_unset=False))
    data = values["data"]

    def absolute(name: Any) -> Any:
        return str(Path(name).expanduser().absolute()) if name and Path(name).expanduser().exists() else name

    encoders = data["text_encoder"]
    encoders = [encoders] if isinstance(encoders, str) else encoders
    data["root"] = absolute(data["root"])
    data["text_encoder"] = encoders and [name if name == "train" else absolute(name) for name in encoders]
    for options, key in ((values, "init"), ((data["source"] or {}).get("init_args", {}), "image_folder")):
        if options.get(key):
            options[key] = absolute(options[key])
    return yaml.safe_dump(values, sort_keys=False)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Report what a class or the Trainer refuses in its settings as the user's mistake."""
    from lightning.fabric.utilities.exceptions import MisconfigurationException

    try:
        yield
    except (MisconfigurationException, ValueError) as error:
        raise UserError(str(error)) from error

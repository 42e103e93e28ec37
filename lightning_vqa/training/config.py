"""A run's settings: recipes and options, stacked in order, from a command line or from Python."""

import json
import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import Namespace

from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.files import shipped
from lightning_vqa.networks import BUILT_IN, Network
from lightning_vqa.networks.names import config_of
from lightning_vqa.sources import InMemory, Source, Table, find_source
from lightning_vqa.training.options import Parser

Recipes = str | Path | Sequence[str | Path]
_STATEFUL = ("trainer.callbacks", "trainer.strategy", "trainer.plugins")


@dataclass(frozen=True, eq=False)
class Config:
    """Options, each written as a command line's `--name=value`.

    Attributes:
        data: A path, a Hub id or a table in memory, if the data is not named among the options.
        objects: Options whose values are Python objects that no config file could hold, such as callbacks.
    """

    parser: Parser
    arguments: Sequence[str] = ()
    data: Any = None
    objects: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, parser: Parser, data: Any, recipes: Recipes, options: Mapping[str, Any]) -> "Config":
        """From the arguments of a Python call."""
        if isinstance(data, Source):
            data, options = None, {"data.source": data, **options}
        recipes = [recipes] if isinstance(recipes, str | Path) else recipes
        arguments, objects = [f"--config={find_recipe(str(recipe))}" for recipe in recipes], {}
        for name, value in options.items():
            try:
                arguments.append(argument(name, value))
            except TypeError:
                objects[name] = value
        if inside := [name for name in options for whole in objects if name.startswith(f"{whole}.")]:
            raise UserError(f"`{inside[0]}` is part of an object that is given whole. Set it on that object.")
        return cls(parser, arguments, data, objects)

    def given(self, name: str) -> str | None:
        """An option's last value as it was written, for what must be known before the others can be parsed."""
        values = [option.partition("=")[2] for option in self.arguments if option.startswith(f"--{name}=")]
        return values[-1] if values else None

    def under(self, *arguments: str) -> "Config":
        """With some options first, which the present ones override."""
        return replace(self, arguments=[*arguments, *self.arguments])

    def over(self, *arguments: str) -> "Config":
        """With some options last."""
        return replace(self, arguments=[*self.arguments, *arguments])

    def parse(self) -> "Settings":
        """Check every option, and find what the data is."""
        arguments, objects = list(self.arguments), dict(self.objects)
        if self.data is None:
            return Settings(self.parser, self.parser.parse_args(arguments), objects)
        # What the data is found to be comes first, so that the options can add to it, as with a column's name.
        source, root = find_source(self.data)
        found = argument("data.source", _source_config(Table() if isinstance(source, InMemory) else source))
        settings = Settings(self.parser, self.parser.parse_args([found, *arguments]), objects)
        source, root = find_source(self.data, settings.instantiate("data")["source"])
        settings.values["data.root"] = root and str(root)
        return replace(settings, objects=objects | ({"data.source": source} if isinstance(source, InMemory) else {}))


@dataclass(frozen=True, eq=False)
class Settings:
    """A parsed config, which makes the objects that it describes."""

    parser: Parser
    values: Namespace
    objects: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.objects[name] if name in self.objects else self.values[name]

    def changed(self, **values: Any) -> "Settings":
        """The same, with some top-level options set."""
        return replace(self, values=self.values.clone().update(Namespace(values)))

    def fresh(self) -> "Settings":
        """The same, with copies of the user's callbacks, which would otherwise carry state from one fit to the next."""
        return replace(self, objects={n: deepcopy(v) if n in _STATEFUL else v for n, v in self.objects.items()})

    def instantiate(self, section: str) -> dict[str, Any]:
        """The arguments for the class that the `data`, `model` or `trainer` options describe."""
        try:
            made = vars(self.parser.instantiate(Namespace({section: self.values[section].clone()}))[section])
        except (TypeError, ValueError) as error:
            raise UserError(str(error)) from error
        own = {name.partition(".")[2]: value for name, value in self.objects.items() if name.startswith(f"{section}.")}
        if unknown := set(own) - set(made):
            raise UserError(f"`{section}.{unknown.pop()}` does not exist, or does not take such a value.")
        return {name: value for name, value in made.items() if not name.startswith("__")} | own

    def make_data(self, network: Network | None = None) -> VQAData:
        """The data, read for this network's task."""
        task: Any = None if not network or network.follows_data else "choices" if network.needs_choices else "open"
        return VQAData(**self.instantiate("data"), task=task)

    def dump(self) -> str:
        """The resolved config, with absolute paths so that it works from any folder."""
        values = yaml.safe_load(self.parser.dump(self.values, skip_unset=False))
        data = values["data"]
        if isinstance(source := self.objects.get("data.source"), Source) and not isinstance(source, InMemory):
            data["source"] = _source_config(source)
        if isinstance(network := self.objects.get("model.network"), Network):
            values["model"]["network"] = config_of(network)
        encoders = [data["text_encoder"]] if isinstance(data["text_encoder"], str) else data["text_encoder"]
        data["text_encoder"] = encoders and [name if name == "train" else _absolute(name) for name in encoders]
        source_options = (data["source"] or {}).get("init_args", {})
        for options, key in ((data, "root"), (values, "init"), (source_options, "image_folder")):
            if options.get(key):
                options[key] = _absolute(options[key])
        values |= {name: None for name in ("out", "resume") if name in values}
        return yaml.safe_dump(json.loads(json.dumps(values, default=str)), sort_keys=False)


def argument(name: str, value: Any) -> str:
    """An option as a command line gives it. Raises `TypeError` for a value that cannot be written so."""
    if type(value) in BUILT_IN.values():
        value = config_of(value)
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else json.dumps(value, default=_plain)
    return f"--{name}={text}"


def find_recipe(name: str) -> Path:
    """A file that is really there, or else a shipped one, named as `conf/lstm.yaml` or just `lstm`."""
    own = Path(name).expanduser()
    for path in (own, shipped("conf") / f"{name.removeprefix('conf/').removesuffix('.yaml')}.yaml"):
        if path.is_file():
            return path
    raise UserError(f"There is no config file {name}. The shipped ones are in {shipped('conf')}.")


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value).__module__ == "numpy":
        return value.tolist()
    raise TypeError


def _source_config(source: Source) -> dict[str, Any]:
    options: dict[str, Any] = asdict(source) if is_dataclass(source) else {}
    return {"class_path": f"{type(source).__module__}.{type(source).__name__}", "init_args": options}


def _absolute(name: str) -> str:
    path = Path(name).expanduser()
    return str(path.absolute()) if path.exists() else name

"""A command line as the options and operands that the library takes."""

import json
from collections.abc import Collection

from lightning_vqa.errors import UserError
from lightning_vqa.training.config import find_recipe
from lightning_vqa.training.options import Parser


def split_arguments(
    parser: Parser, arguments: list[str], flags: Collection[str] = (), lists: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """The operands, and the options, each as one `--name=value`.

    Args:
        parser: What shows the help, if that is asked for.
        arguments: The command line.
        flags: The options that take no value.
        lists: The options that take every value up to the next option.
    """
    operands, options, rest = [], [], list(arguments)
    while rest:
        name, has_value, value = (argument := rest.pop(0)).partition("=")
        if not argument.startswith("-"):
            operands.append(argument)
        elif name in ("-h", "--help") or name.endswith(".help"):
            parser.parse_args([argument, *rest[: name.endswith(".help")]])
        elif name in ("--print_config", *flags):
            options.append(argument)
        elif not has_value and not rest:
            raise UserError(f"{name} needs a value.")
        elif name in lists:
            values = [value or rest.pop(0)]
            while rest and not rest[0].startswith("-"):
                values.append(rest.pop(0))
            options.append(f"{name}={json.dumps(values)}")
        else:
            value = value if has_value else rest.pop(0)
            options.append(_config(value) if name in ("-c", "--config") else f"{name}={value}")
    return operands, options


def one_path(operands: list[str]) -> str | None:
    """The data's path, if one was given."""
    if len(operands) > 1:
        raise UserError(f"Expected one path, not {' and '.join(operands)}. A name with spaces needs quotes.")
    return operands[0] if operands else None


def _config(value: str) -> str:
    is_inline = ": " in value or value.startswith("{")
    return f"--config={value if is_inline else find_recipe(value)}"

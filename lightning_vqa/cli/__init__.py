"""The `lightning-vqa` command. Each subcommand is a module, imported only when it runs."""

import errno
import importlib
import io
import os
import pkgutil
import re
import sys
from typing import Any

from lightning_vqa.errors import BadOption, UserError
from lightning_vqa.messages import printable
from lightning_vqa.process import tune_process

_OPTION = re.compile(
    r"`((?:data|model|trainer|columns)\.[\w.]+|recipe|out|resume|init|folds|epochs|repeats|repair|language_model|seeds"
    r"|cross_validate|splits?|photos|network|target_accuracy)(?:=([^`]+))?`"
)
COMMANDS = {
    "preview": "show how a table, folder, zip or Hub data set is read",
    "fit": "train, test and save a model",
    "predict": "answer one question, or a table of them",
    "evaluate": "score a saved model on a data set",
    "audit": "find out whether a benchmark can be passed without looking",
    "report": "write a run's HTML report",
    "compare": "print a table of runs",
    "reproduce": "run the experiments of a paper's table",
    "neighbours": "list the answers nearest to an answer",
    "push": "upload a saved model to the Hugging Face Hub",
    "bundle": "save a model with its encoders, to run with no network",
    "serve": "answer questions over HTTP",
    "demo": "serve a page for asking a model about photos",
}
USAGE = "\n".join(
    [
        "usage: lightning-vqa COMMAND [options]\n",
        *(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items()),
        "\nStart with: lightning-vqa fit PATH\nEach command takes --help.",
    ]
)


def main(arguments: list[str] | None = None) -> None:
    """Run the command that the first argument names."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print(USAGE)
    elif command in COMMANDS:
        run(command, rest)
    else:
        sys.exit(f"error: there is no command {command!r}.\n\n{USAGE}")


def with_flags(message: str) -> str:
    """A library's message, with each option that it names written as the command's flag."""

    def flag(option: re.Match) -> str:
        return f"--{'config' if option[1] == 'recipe' else option[1]} {option[2] or ''}".rstrip()

    return _OPTION.sub(flag, message)


def tell(text: str) -> None:
    """Print a result, which may hold users' text."""
    print(printable(text))


def own_network(class_path: str | None) -> Any:
    """The class that `--network` names."""
    if class_path is None:
        return None
    try:
        return pkgutil.resolve_name(class_path)
    except (AttributeError, ImportError, ValueError) as error:
        raise UserError(f"Cannot import {class_path}: {error}. Give package.module.Class, on PYTHONPATH.") from error


def run(command: str, arguments: list[str] | None = None) -> None:
    """Run a command, and report a user's mistake in one message."""
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Users' answers get printed, whatever the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        importlib.import_module(f"{__name__}.{command}").main(sys.argv[1:] if arguments is None else arguments)
    except UserError as error:
        advice = "\nSee --help." if isinstance(error, BadOption) else ""
        sys.exit(f"error: {printable(with_flags(str(error)))}{advice}")
    except BrokenPipeError:  # Whatever reads the output, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOTDIR):
            raise
        sys.exit(f"error: {error}. Finished work is kept: mend this and run the command again.")

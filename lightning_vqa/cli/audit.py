"""Find out whether a benchmark can be passed without the image, the question, or either."""

import json

from lightning_vqa.analysis.audit.options import audit_parser
from lightning_vqa.analysis.audit.result import Audit
from lightning_vqa.analysis.audit.run import run_audit
from lightning_vqa.cli import tell, with_flags
from lightning_vqa.cli.arguments import one_path, split_arguments
from lightning_vqa.training.config import Config, argument

_PREDICTIONS = "--predictions="


def main(arguments: list[str]) -> None:
    """Parse the arguments, audit, and print the findings."""
    parser = audit_parser(__doc__)
    arguments = ["--repair=true" if given == "--repair" else given for given in arguments]
    operands, options = split_arguments(parser, arguments, lists=["--predictions"])
    # The flag may be repeated, and then names them all.
    if lists := [
        json.loads(option.removeprefix(_PREDICTIONS)) for option in options if option.startswith(_PREDICTIONS)
    ]:
        options.append(argument("predictions", [path for paths in lists for path in paths]))
    result = run_audit(Config(parser, options, one_path(operands)))
    for each in filter(None, (result, result.repaired)):
        _show(each)


def _show(result: Audit) -> None:
    tell("\n" + "\n".join(map(with_flags, result.findings)) + "\n")
    if result.clean:
        tell(f"The shortcut-free questions are in {result.clean}")
    if result.suspects:
        tell(f"The labels that are likeliest to be wrong are first in {result.folder / 'suspect_labels.csv'}")
    tell(f"The report is {result.folder / 'report.html'}")

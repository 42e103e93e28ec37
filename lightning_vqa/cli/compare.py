"""Print a table of runs, best on validation first, with the settings in which they differ."""

import argparse
import re
from pathlib import Path

from lightning_vqa.analysis.tables import format_table, percent
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.training.settings import flat_config


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("lightning-vqa compare", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("runs")], help="Runs, or folders of runs.")
    roots = parser.parse_args(arguments).folders
    found = (path.parent for root in roots for path in sorted(root.rglob("metrics.json")))
    runs = [
        (run, flat_config(read_json(run / "model/config.json")["recipe"]), read_json(run / "metrics.json"))
        for run in dict.fromkeys(found)
        if (run / "model/config.json").exists()
    ]
    if not runs:
        raise UserError(f"There are no finished runs in {', '.join(map(str, roots))}.")
    runs.sort(key=lambda run: -run[2]["val/accuracy"])
    names = dict.fromkeys(name for _, config, _ in runs for name in config)
    differing = [
        name for name in names if len({config[name] for _, config, _ in runs if config.get(name) is not None}) > 1
    ]
    settings = list(dict.fromkeys(["network", "inputs", *differing]))
    split = "test" if any("test/accuracy" in metrics for *_, metrics in runs) else "val"
    by_type = sorted({key for *_, metrics in runs for key in metrics if key.startswith(f"{split}/accuracy/")})
    scores = list(dict.fromkeys(["val/accuracy", f"{split}/accuracy", *by_type]))
    rows = [
        [
            run,
            *(_shown(config.get(name)) for name in settings),
            *(percent(metrics.get(key)) for key in scores),
            f"{metrics['time/train_seconds']:.0f}",
        ]
        for run, config, metrics in runs
    ]
    print(format_table(["run", *settings, *(key.replace("/accuracy", "") for key in scores), "train seconds"], rows))


def _shown(setting: object) -> str:
    return "" if setting is None else re.sub(r"(revision=[0-9a-f]{7})[0-9a-f]{33}", r"\1", str(setting))

"""The papers' tables as runs: what each row needs, and how a measured figure stands beside the published one."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from lightning_vqa.analysis.tables import format_table, percent
from lightning_vqa.files import fingerprint, read_json, shipped


@cache
def catalogue() -> dict[str, Any]:
    """The papers' tables, data sets and encoders."""
    return yaml.safe_load(shipped("conf/paper/tables.yaml").read_text(encoding="utf-8"))


@cache
def config_of(name: str) -> dict[str, Any]:
    """The values of a shipped config file."""
    return yaml.safe_load(shipped(name).read_text(encoding="utf-8"))


@dataclass
class Setup:
    """What the user changed from the papers' conditions."""

    out: Path
    roots: dict[str, str] = field(default_factory=dict)
    substitutes: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)

    def data_arguments(self, dataset: str) -> list[str]:
        root = ["--data.root", str(Path(self.roots[dataset]).absolute())] if dataset in self.roots else []
        return ["--config", f"conf/data/{dataset}.yaml", *root]

    def encoder(self, spec: str) -> str:
        return self.substitutes.get(spec, self.substitutes.get(spec.partition(",")[0], spec))


@dataclass
class Job:
    """One training run, or one evaluation of the model that `start` trains."""

    row: dict[str, Any]
    setup: Setup

    @property
    def start(self) -> "Job | None":
        return Job(self.row["start"], self.setup) if "start" in self.row else None

    @property
    def recipe(self) -> str | None:
        return f"conf/paper/{self.row['recipe']}.yaml" if "recipe" in self.row else None

    @property
    def encoders(self) -> dict[str, str]:
        """The paper's encoders for what this row's model sees."""
        if not self.recipe:
            return {}
        config = config_of(self.recipe)
        inputs = self.row.get("inputs") or config["model"]["network"].get("init_args", {}).get("inputs", "I")
        named = {
            name: self.row.get(name) or config.get("data", {}).get(name) for name in ("image_encoder", "text_encoder")
        }
        return {name: spec for name, spec in named.items() if spec and (name == "text_encoder" or "I" in inputs)}

    @property
    def arguments(self) -> list[str]:
        data = self.setup.data_arguments(self.row["data"])
        encoders = self.encoders or ({} if not self.start else self.start.encoders)
        data += [part for name, spec in encoders.items() for part in (f"--data.{name}", self.setup.encoder(spec))]
        if self.start and not self.recipe:
            return ["evaluate", str(self.start.folder), *data]
        settings = [f"--model.network.{name}={self.row[name]}" for name in ("inputs", "reader") if name in self.row]
        start = ["--init", str(self.start.folder)] if self.start else []
        return ["fit", "--config", str(self.recipe), *data, *settings, *start, *self.setup.options]

    @property
    def folder(self) -> Path:
        """Named by its arguments and recipe, so that tables share runs and a changed setting never reuses one."""
        name = Path(self.recipe or "transfer").stem
        key = fingerprint(self.arguments, self.recipe and config_of(self.recipe))
        return self.setup.out / f"{self.row['data']}-{name}-{key[:8]}"

    @property
    def is_finished(self) -> bool:
        return (self.folder / "metrics.json").exists()

    def departures(self) -> list[str]:
        """How a finished run differs from the paper's."""
        marks = [self.row["note"]] if "note" in self.row else []
        marks += self.start.departures() if self.start else []
        if read_json(self.folder / "metrics.json").get("val/questions") != catalogue()["data"][self.row["data"]]["val"]:
            marks.append("sample")
        substituted = [self.setup.encoder(spec) for spec in self.encoders.values() if self.setup.encoder(spec) != spec]
        marks += [f"substitute {Path(spec).name}" for spec in substituted]
        marks += [" ".join(self.setup.options)] if self.setup.options else []
        return list(dict.fromkeys(marks))


def jobs_of(table: str, setup: Setup) -> list[Job]:
    """A job for each row of a table."""
    return [Job(row, setup) for row in catalogue()["tables"][table]["rows"]]


def compare_with_paper(table: str, setup: Setup) -> str:
    """A table with each measured figure beside the published one."""
    described = catalogue()["tables"][table]
    keys = [f"accuracy/{name}" for name in described.get("types", [])] + ["accuracy"]
    lines = []
    for job in jobs_of(table, setup):
        published = job.row.get("published", [None])
        published = [None] * (len(keys) - len(published)) + published
        split = catalogue()["data"][job.row["data"]]["scored"]
        metrics = read_json(job.folder / "metrics.json") if job.is_finished else {}
        cells = [
            f"{percent(metrics.get(f'{split}/{key}')) or '-'} ({figure or '-'})"
            for key, figure in zip(keys, published, strict=True)
        ]
        splits = f"{split if metrics else '-'} ({job.row.get('split', split) if published[-1] else '-'})"
        lines.append([job.row["name"], *cells, splits, "; ".join(job.departures()) if metrics else "not measured"])
    header = ["model", *described.get("types", []), "overall", "split", "differs from the paper"]
    return f"{described['title']}\nAccuracy in %: measured (published)\n\n{format_table(header, lines)}"

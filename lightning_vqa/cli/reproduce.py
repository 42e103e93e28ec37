"""Run the experiments behind a table of either paper, and print the results beside the published ones.

Options that are not listed here, such as --trainer.max_epochs 20, go to every training run.
"""

import argparse
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from lightning_vqa import cli
from lightning_vqa.analysis.papers import Job, Setup, catalogue, compare_with_paper, config_of, jobs_of
from lightning_vqa.analysis.tables import format_table
from lightning_vqa.errors import UserError
from lightning_vqa.training.folders import RunFolder


def main(arguments: list[str]) -> None:
    """Parse the arguments, run what is unfinished, and print the tables."""
    tables = catalogue()["tables"]
    parser = argparse.ArgumentParser("lightning-vqa reproduce", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("tables", nargs="+", choices=list(tables))
    add("--out", type=Path, default=Path("runs/paper"), help="Where runs go. Finished ones are skipped.")
    add("--root", action="append", default=[], metavar="DATA=FOLDER", help=f"For {', '.join(catalogue()['data'])}.")
    add("--substitute", action="append", default=[], metavar="ENCODER=OTHER", help="Replace a paper's encoder.")
    add("--gpus", nargs="+", default=[], help="Their numbers. Each takes one run at a time.")
    add("--dry_run", action="store_true", help="List the runs, the downloads and the disk space, and stop.")
    options, passed_on = parser.parse_known_args(arguments)
    setup = Setup(options.out, _pairs(options.root), _pairs(options.substitute), passed_on)
    if unknown := set(setup.roots) - set(catalogue()["data"]):
        raise UserError(f"--root names {', '.join(unknown)}, but the data sets are {', '.join(catalogue()['data'])}.")

    rows = [job for table in options.tables for job in jobs_of(table, setup)]
    stages = [[job.start for job in rows if job.start], rows]  # Models to transfer come first.
    if options.dry_run:
        print(_describe_plan(_unfinished([*stages[0], *rows]), setup))
        return
    failed: set[Path] = set()
    for stage in stages:
        ready = [
            job for job in _unfinished(stage) if job.folder not in failed and (not job.start or job.start.is_finished)
        ]
        _run_all(ready, options.gpus)
        failed |= {job.folder for job in _unfinished(ready)}
    for table in options.tables:
        if answers := tables[table].get("neighbours"):
            print(f"\n{tables[table]['title']}\n\nMeasured{' on a local copy' if 'visual7w' in setup.roots else ''}:")
            encoder = ["--data.text_encoder", setup.encoder("google-news")]
            cli.main(["neighbours", *answers, *setup.data_arguments("visual7w"), *encoder])
            print(f"\nPublished:\n{format_table(list(answers), list(zip(*answers.values(), strict=True)))}")
        else:
            print(f"\n{compare_with_paper(table, setup)}")
    if failed:
        sys.exit(f"{len(failed)} runs failed. Their errors are above.")


def _pairs(texts: list[str]) -> dict[str, str]:
    if wrong := [text for text in texts if "=" not in text]:
        raise UserError(f"Expected NAME=VALUE, not {wrong[0]!r}.")
    return dict(text.split("=", 1) for text in texts)


def _unfinished(jobs: list[Job]) -> list[Job]:
    return [job for job in {job.folder: job for job in jobs}.values() if not job.is_finished]


def _command(job: Job) -> list[str]:
    if job.recipe and RunFolder(job.folder).config.exists():
        return ["fit", "--resume", str(job.folder)]
    return [*job.arguments, "--out", str(job.folder)]


def _run_all(jobs: list[Job], gpus: list[str]) -> None:
    """A run that fails leaves its row unmeasured, and the others go on."""
    if not gpus:
        for job in jobs:
            print(f"\n=== {job.row['name']}")
            try:
                cli.main(_command(job))
            except SystemExit as failure:
                print(failure, file=sys.stderr)
        return
    free: SimpleQueue[str] = SimpleQueue()
    for gpu in gpus:
        free.put(gpu)

    def run(job: Job) -> None:
        gpu = free.get()
        print(f"=== {job.row['name']}, on GPU {gpu}")
        command = [sys.executable, "-m", "lightning_vqa", *_command(job)]
        subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": gpu}, check=False, stdout=subprocess.DEVNULL)
        free.put(gpu)

    with ThreadPoolExecutor(len(gpus)) as pool:
        list(pool.map(run, jobs))


def _describe_plan(jobs: list[Job], setup: Setup) -> str:
    from lightning_vqa import sources

    sizes: dict[str, float | None] = {}
    for job in jobs:
        name = job.row["data"]
        if name not in setup.roots:
            source = config_of(f"conf/data/{name}.yaml")["data"]["source"]
            files = getattr(sources, source["class_path"])(**source.get("init_args", {})).downloads()
            sizes |= {
                f"download {url}": size for url, size in files.items() if size < 1 or "image_encoder" in job.encoders
            }
        for kind, spec in job.encoders.items():
            facts = catalogue()["encoders"].get(setup.encoder(spec), {})
            if not Path(setup.encoder(spec)).exists():
                sizes[f"download {setup.encoder(spec).partition(',')[0]}"] = facts.get("gb")
            if kind == "image_encoder":
                values = facts.get("values", 0) * catalogue()["data"][name]["images"]
                sizes[f"cache {setup.encoder(spec)} on all of {name}"] = 2 * values / 1e9 or None
    sizes["run folders, at most"] = 0.7 * len(jobs)
    lines = [[name, "unknown" if size is None else f"{size:.2f}"] for name, size in sizes.items()]
    total = sum(size or 0 for size in sizes.values())
    commands = "\n".join(f"lightning-vqa {shlex.join(_command(job))}" for job in jobs)
    space = format_table(["on disk", "about GB"], [*lines, ["total", f"{total:.1f}"]])
    return f"{len(jobs)} runs to do:\n{commands}\n\n{space}"

"""Measure how far the audit's findings can be trusted: on generated benchmarks, whose truth is known, and on real ones.

python benchmarks/audit.py alarms|power|planted [--seeds N] [--no-networks]
python benchmarks/audit.py subset|labels DATA [the audit's options]
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from string import ascii_lowercase
from unittest.mock import patch

import numpy as np
from scipy.stats import binomtest

from lightning_vqa import VQAData
from lightning_vqa.analysis.audit.evidence import Evidence
from lightning_vqa.analysis.audit.labels import suspects
from lightning_vqa.analysis.audit.options import audit_parser
from lightning_vqa.analysis.audit.probes import Probes
from lightning_vqa.analysis.audit.rounds import audit_rounds, fold_rounds
from lightning_vqa.cli.arguments import split_arguments
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.process import tune_process
from lightning_vqa.tables.writing import write_table
from lightning_vqa.training.config import Config
from lightning_vqa.training.process import contained

DEFAULTS = audit_parser().get_defaults()
WORDS = ["".join(letters) for letters in np.random.default_rng(0).choice(list(ascii_lowercase), (300, 5))]
ASKING, NOUNS, ADJECTIVES, CUES = WORDS[:200], WORDS[200:260], WORDS[260:280], WORDS[280:285]
CHANCE, FLIPPED, TOP = 0.25, 0.05, 100


def clean_rows(count: int, rng: np.random.Generator, group_size: int = 1) -> list[dict]:
    """Random questions with four random choices. A group, like a patient, keeps one right answer in one place."""
    rows = []
    for number in range(count):
        nouns = rng.choice(NOUNS, 4, replace=False)
        choices = [
            f"{adjective} {noun}{'s' * rng.integers(3)}"
            for adjective, noun in zip(rng.choice(ADJECTIVES, 4), nouns, strict=True)
        ]
        if number % group_size == 0:
            right = choices[label := int(rng.integers(4))]
        choices[label] = right
        question = " ".join(rng.choice(ASKING, 5))
        rows.append(
            {"id": number, "group": number // group_size, "question": question, "choices": choices, "label": label}
        )
    return rows


def with_cue(row: dict, place: int, rng: np.random.Generator) -> dict:
    """The row, with one of a few cue words in one choice. A probe has to learn the words."""
    choices = list(row["choices"])
    choices[place] = f"{rng.choice(CUES)} {choices[place].split()[1]}"
    return row | {"choices": choices}


@contextmanager
def workplace() -> Iterator[Callable[[list[dict]], VQAData]]:
    """A way to read generated rows, with random word vectors and a cache of their own."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, LIGHTNING_VQA_CACHE=folder):
        table, vectors = Path(folder, "questions.jsonl"), Path(folder, "vectors.txt")
        words = [word + "s" * plural for word in WORDS for plural in range(3)]
        numbers = np.random.default_rng(0).normal(size=(len(words), 64))
        vectors.write_text(
            "".join(f"{word} {' '.join(map(str, own))}\n" for word, own in zip(words, numbers, strict=True))
        )

        def read(rows: list[dict]) -> VQAData:
            write_table(table, (row | {"answer": "ABCD"[row["label"]]} for row in rows))
            return VQAData(table, text_encoder=str(vectors))

        yield read


def probes_of(data: VQAData, seed: int) -> Probes:
    return Probes(data, audit_rounds(data.corpus, DEFAULTS.repeats, seed), DEFAULTS.epochs, seed)


def examine(data: VQAData, seed: int, networks: bool = True, images: bool = False) -> Evidence:
    """What the audit would find."""
    probes = probes_of(data, seed)
    return Evidence.gather(probes, [name for name in probes.names(images) if networks or name.islower()])


def share(hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci()
    return f"{sum(hits)} of {len(hits)} ({low:.0%} to {high:.0%})"


def alarms(read: Callable, seeds: range, networks: bool) -> None:
    """How often 300 questions with no shortcut are said to have one."""
    for name, size in (("ungrouped", 1), ("30 groups of 10", 10)):
        found = [examine(read(clean_rows(300, np.random.default_rng(seed), size)), seed, networks) for seed in seeds]
        print(f"{name}: false alarms in {share([bool(own.shortcuts) for own in found])}", flush=True)


def power(read: Callable, seeds: range, networks: bool) -> None:
    """How often a shortcut is found, where picking the choice with a cue word leads chance by some points."""
    for count in (300, 3000):
        for points in (3, 5, 10):
            found, lead = [], points / 100
            for seed in seeds:
                rng = np.random.default_rng([seed, points])
                odds = [CHANCE + lead, *[CHANCE - lead / 3] * 3]
                rows = [
                    with_cue(row, (row["label"] + rng.choice(4, p=odds)) % 4, rng) for row in clean_rows(count, rng)
                ]
                found.append(examine(read(rows), seed, networks))
            claimed = 100 * np.mean([own.detectable for own in found])
            hits = share([bool(own.shortcuts) for own in found])
            print(f"{count} questions, {points} points: found in {hits}; detectable lead {claimed:.1f}", flush=True)


def planted(read: Callable, seeds: range, networks: bool) -> None:
    """The shortcut-free subset of 2,000 questions, where a cue word gives away every second one."""
    for seed in seeds:
        rng, has_cue = np.random.default_rng(seed), np.arange(2000) % 2 == 0
        rows = clean_rows(len(has_cue), rng)
        data = read([with_cue(row, row["label"], rng) if cue else row for row, cue in zip(rows, has_cue, strict=True)])
        kept = examine(data, seed, networks).subset.kept
        new = probes_of(data, seed + 1000).run("A+Q", 0)["score"]
        print(
            f"seed {seed}: keeps {kept[~has_cue].mean():.1%} of the clean and {kept[has_cue].mean():.1%} of the rest; "
            f"on them a new blind network scores {new[kept].mean():.1%}, "
            f"and a model that knows the cues {np.where(has_cue, 1, CHANCE)[kept].mean():.1%}",
            flush=True,
        )


def subset(data: VQAData) -> None:
    """How far two seeds agree on a real benchmark, and what new probes score on the first one's subset."""
    first, second = (examine(data, seed, images=data.corpus.survey is not None) for seed in (0, 1))
    kept = first.subset.kept
    print(f"{kept.sum():,} of {len(kept):,} are kept; two seeds agree on {(kept == second.subset.kept).mean():.1%}")
    for name, guesses in second.guesses.items():
        scores = guesses["score"][0]
        print(f"{name}: {scores.mean():.1%}; on the other seed's subset {scores[kept].mean():.1%}")


def labels(data: VQAData) -> None:
    """How many of the top suspects are among the labels that were moved to a wrong choice."""
    corpus, rng = data.corpus, np.random.default_rng(0)
    flipped = rng.random(len(corpus.table)) < FLIPPED
    flip(corpus, np.where(flipped, rng.integers(1, corpus.table.choice_counts), 0))
    probes = Probes(data, fold_rounds(corpus, 1, 0), DEFAULTS.epochs, 0)
    ranked = suspects(corpus, probes.rounds.rows, probes.run("A+Q+I", 0)[None])
    wrong = set(corpus.table.column("id", np.flatnonzero(flipped)))
    hits = sum(row["id"] in wrong for row in ranked[:TOP])
    print(f"{len(wrong):,} of {len(flipped):,} labels are flipped, and {hits} of the top {TOP} suspects")


def flip(corpus: Corpus, shifts: np.ndarray) -> None:
    """Move each label on by some choices."""
    table = corpus.table
    table.label = (table.label + shifts) % table.choice_counts
    answers = [[own[label]] for own, label in zip(table.arrow["choices"].to_pylist(), table.label, strict=True)]
    table.arrow = table.arrow.set_column(table.arrow.column_names.index("answers"), "answers", [answers])


@contained()
def main() -> None:
    generated, real = {task.__name__: task for task in (alarms, power, planted)}, {"subset": subset, "labels": labels}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=[*generated, *real])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--no-networks", action="store_true", help="Only the rules and the linear probe: much quicker.")
    options, rest = parser.parse_known_args()
    if options.measure in real:
        (path,), arguments = split_arguments(audit_parser(), rest)
        real[options.measure](Config(audit_parser(), arguments, path).parse().make_data())
    else:
        with workplace() as read:
            generated[options.measure](read, range(options.seeds), not options.no_networks)


if __name__ == "__main__":
    tune_process()
    main()

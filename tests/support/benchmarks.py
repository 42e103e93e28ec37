"""Benchmarks whose shortcuts are known, and quick audits of them."""

from pathlib import Path

import numpy as np

import lightning_vqa
from lightning_vqa.analysis.audit.evidence import Evidence
from lightning_vqa.analysis.audit.probes import Probes
from lightning_vqa.analysis.audit.rounds import audit_rounds
from lightning_vqa.tables.writing import write_table
from tests.support import samples
from tests.support.tiny_models import BACKBONE

WORDS = [f"{a}{b}" for a in "bcdfg" for b in ("a", "ee", "iii", "oooo")]
QUICK = {"data.image_encoder": BACKBONE, "data.text_encoder": "train", "epochs": 1, "repeats": 1, "check_labels": False}


def benchmark(plant=None, seed=0, count=360):
    """Three questions a photo, of which the last third are test. Labels are random, but for the planted shortcut."""
    rng, rows = np.random.default_rng(seed), []
    for row in range(count):
        photo, label, question = row // 3, rng.integers(4), rng.choice(WORDS)
        choices = rng.choice(WORDS, 4, replace=False).tolist()
        if plant == "position":
            label = 2
        elif plant == "longest":
            choices[label] += "x" * 5 + str(row)
        elif plant == "frequency":
            choices[label] = "yes"
        elif plant == "A":
            choices = [f"{'good' if place == label else 'poor'} {row}{word}" for place, word in enumerate(choices)]
        elif plant in ("A+Q", "A+I"):
            choices = rng.permutation(samples.COLOURS).tolist()
            label = choices.index(samples.colour(photo)) if plant == "A+I" else label
            question = f"is it {choices[label]}" if plant == "A+Q" else question
        fields = {"id": row, "image": f"images/{photo}.png", "question": question, "choices": choices}
        rows.append(fields | {"answer": choices[label], "split": "train" if 3 * row < 2 * count else "test"})
    return rows


def without(rows, *columns):
    return [{name: cell for name, cell in row.items() if name not in columns} for row in rows]


def written(rows, name="bench.jsonl"):
    write_table(Path(name), rows)
    return Path(name)


def audited(data, options=None, **named):
    return lightning_vqa.audit(written(data) if isinstance(data, list) else data, (), QUICK | (options or {}), **named)


def evidence_of(rows, seed=0):
    """What the probes that need no network make of a table."""
    data = lightning_vqa.VQAData(written(rows))
    probes = Probes(data, audit_rounds(data.corpus, 3, seed), 1, seed)
    return Evidence.gather(probes, [name for name in probes.names(with_images=False) if name.islower()])

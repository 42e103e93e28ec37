"""How much accuracy each text encoder loses on misspelt questions. The models see no image, so the words decide."""

import argparse
import random
import re
import string
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from lightning_vqa import VQAData, train
from lightning_vqa.analysis.tables import format_table, percent
from lightning_vqa.networks import GroundedAnswerer

ENCODERS = "train", "fasttext", "sentence-transformers/all-MiniLM-L6-v2"
MISSPELT_SHARES = 0, 0.3, 1  # Of the words that have four letters or more.


def misspell(question, share, rng):
    """The question with a letter of some words dropped, doubled, replaced, or swapped with the one before."""

    def slip(match):
        word = match[0]
        if rng.random() >= share:
            return word
        at = rng.randrange(1, len(word))
        before, letter = word[at - 1 : at + 1]
        slips = before, before + 2 * letter, before + rng.choice(string.ascii_lowercase), letter + before
        return word[: at - 1] + rng.choice(slips) + word[at + 1 :]

    return re.sub("[A-Za-z]{4,}", slip, question)


def accuracies(path, encoder):
    with tempfile.TemporaryDirectory() as folder:
        options = {"data.text_encoder": encoder, "trainer.max_epochs": 8, "wandb": False}
        model = train(path, (), options, network=GroundedAnswerer(inputs="Q", members=1, answers=500), out=folder)
    data = VQAData(path)
    rows = data.splits["test"]
    for share in MISSPELT_SHARES:
        rng = random.Random(0)
        questions = [misspell(question, share, rng) for question in data.corpus.table.column("question", rows)]
        best = [[answers[0]["answer"]] for answers in model.answer_batch(None, questions, top_k=1)]
        yield percent(data.corpus.score(rows, best).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default="../shared/data/vqa-photos.zip", help="Open-ended data.")
    path = parser.parse_args().data
    with redirect_stdout(sys.stderr):
        lines = [[encoder, *accuracies(path, encoder)] for encoder in ENCODERS]
    print(format_table(["text encoder", *(f"{share:.0%} misspelt" for share in MISSPELT_SHARES)], lines))


if __name__ == "__main__":
    main()

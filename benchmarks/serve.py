"""Measure a finished run at work: when it abstains, how quickly it serves, and how quickly `predict` answers."""

import argparse
import base64
import io
import os
import random
import resource
import socket
import string
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median

import easy_vqa
import numpy as np
import requests
from PIL import Image

from lightning_vqa import UserError, from_pretrained
from lightning_vqa.analysis.tables import format_table, percent
from lightning_vqa.files import digest
from lightning_vqa.inference.tables import answer_table
from lightning_vqa.messages import log
from lightning_vqa.metrics.statistics import interval
from lightning_vqa.sources import Prompt, Table, read_prompts
from lightning_vqa.text import fold

CLIENTS, PICTURES = 16, 100
# Model-written.
OFF_TOPIC = """What is the capital of France?|Is there a rib fracture?|Who won the 1998 World Cup?|How do I boil an egg?
What is the meaning of life?|Is the heart enlarged?|Which lobe shows the lesion?|What is two plus two?|Write me a poem.
Quelle est la couleur de la table ?|When did Napoleon die?|Why is inflation rising?|What time is it in Tokyo?
Will it rain tomorrow?|How far away is the moon?|What is your name?|Should I sell my shares?|Is this mole cancerous?
What is the square root of nine?|How many legs does a spider have?""".replace("\n", "|").split("|")


def abstaining(model, prompts, options):
    """Each kind of input takes the place of one half of a test question. Answers are scored by exact match."""
    rng, first = random.Random(0), prompts[0]

    def with_images(images):
        return [Prompt({}, image, first.question, first.choices, "", "") for image in images]

    def letters():
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8)))

    def shuffled(question):
        return " ".join(rng.sample(words := question.rstrip("?").split(), len(words)))

    def share(name, asked, reason):
        reasons = [row["abstain"] for row in answer_table(model, asked)]
        return [name, len(asked), percent(reasons.count(reason) / len(asked))]

    colours = [(grey,) * 3 for grey in range(0, 256, 17)] + [tuple(rng.choices(range(256), k=3)) for _ in range(24)]
    images = {
        "its own test photos": list(dict.fromkeys(prompt.image for prompt in prompts)),
        "easy-VQA's pictures": sorted(map(Path, easy_vqa.get_test_image_paths().values()))[:PICTURES],
        "blank pictures": [png(Image.new("RGB", (560, 425), colour)) for colour in colours],
    }
    if options.other_photos:
        others = sorted(options.other_photos.iterdir())
        images["other photos"] = others[:: max(1, len(others) // PICTURES)][:PICTURES]
    rows = [share(name, with_images(own), "unfamiliar image") for name, own in images.items()]
    print(format_table(["images", "number", "% unfamiliar"], rows), end="\n\n")

    own_photos = answer_table(model, with_images(images["its own test photos"]))
    usual = images["its own test photos"][[row["abstain"] for row in own_photos].index(None)]
    questions = {
        "its own test questions": [prompt.question for prompt in prompts],
        "random letters": [" ".join(letters() for _ in range(rng.randint(1, 8))) for _ in range(100)],
        "on other subjects": OFF_TOPIC,
        "its own, with the words shuffled": [shuffled(prompt.question) for prompt in prompts[:100]],
    }
    rows = [
        share(name, [Prompt({}, usual, question, first.choices, "", "") for question in own], "unfamiliar question")
        for name, own in questions.items()
    ]
    print(format_table(["questions", "number", "% unfamiliar"], rows), end="\n\n")
    header = ["target", "val % answered", "val accuracy", "test % answered", "test accuracy", "95% interval"]
    print(format_table(header, [[target, *at_target(model, prompts, target)] for target in options.targets]))


def at_target(model, prompts, target):
    try:
        level = model.set_target_accuracy(target)
    except UserError:
        return ["out of reach", "", "", "", ""]
    kept = [
        (prompt, row) for prompt, row in zip(prompts, answer_table(model, prompts), strict=True) if not row["abstain"]
    ]
    scores = np.array([fold(row["prediction"]) == fold(row["answer"]) for _, row in kept], float)
    low, high = interval(scores, np.array([digest(str(prompt.image)) for prompt, _ in kept]))
    figures = level.share, level.accuracy, len(kept) / len(prompts), scores.mean()
    return [*map(percent, figures), f"{percent(low)} to {percent(high)}"]


def serving(model, prompts, options):
    """Every request brings a photo that the server has not seen, or else all are about one photo."""
    distinct = list({prompt.image: prompt for prompt in prompts}.values())[: options.requests]
    one_photo = [Prompt({}, prompts[0].image, p.question, p.choices, "", "") for p in prompts[-options.requests :]]
    model.warm_up()
    rows = []
    for name, asked in ("a new photo each", distinct), ("one photo", one_photo):
        columns = [
            [p.image.read_bytes() for p in asked],
            [p.question for p in asked],
            [p.choices or None for p in asked],
        ]
        started = time.perf_counter()
        expected = model.answer_batch(*columns)
        rows.append([name, "answer_batch", f"{len(asked) / (time.perf_counter() - started):.1f}", "", "", "", ""])
        bodies = [
            {"image": base64.b64encode(image).decode(), "question": question, "choices": choices}
            for image, question, choices in zip(*columns, strict=True)
        ]
        for clients, batch_size in (CLIENTS, 16), (CLIENTS, 1), (1, 16):
            seconds, latencies, answers = load_test(options.run, bodies, clients, batch_size)
            pairs = [(ours[0], theirs[0]) for ours, theirs in zip(answers, expected, strict=True)]
            same = sum(ours["answer"] == theirs["answer"] for ours, theirs in pairs)
            gap = max(abs(ours["score"] - theirs["score"]) for ours, theirs in pairs)
            waits = [f"{1000 * wait:.0f}" for wait in np.quantile(latencies, [0.5, 0.95])]
            how = f"{clients} at once, --batch_size {batch_size}"
            rows.append([name, how, f"{len(bodies) / seconds:.1f}", *waits, f"{same} of {len(bodies)}", f"{gap:.0e}"])
    print(format_table(["photos", "how", "questions/s", "median ms", "95% ms", "same answer", "score gap"], rows))


def load_test(run, bodies, clients, batch_size):
    """On a new server, which remembers no photo or text. A request that fails ends the benchmark."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(command("serve", run, "--port", port, "--batch_size", batch_size), stdout=sys.stderr)

    def ask(body):
        started = time.perf_counter()
        response = requests.post(f"http://127.0.0.1:{port}/predict", json=body)
        response.raise_for_status()
        return time.perf_counter() - started, response.json()

    try:
        while not is_healthy(port):
            assert server.poll() is None, "The server did not start."
            time.sleep(0.2)
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            latencies, answers = zip(*pool.map(ask, bodies), strict=True)
        return time.perf_counter() - started, latencies, answers
    finally:
        server.terminate()
        server.wait()


def is_healthy(port):
    try:
        return requests.get(f"http://127.0.0.1:{port}/health").ok
    except requests.ConnectionError:
        return False


def predicting(_, prompts, options):
    """Whole commands in new processes: the median of three, after one that fills the caches."""
    first, numbers = prompts[0], count()
    asked = [
        "--image",
        first.image,
        "--question",
        first.question,
        *(["--choices", *first.choices] * bool(first.choices)),
    ]
    with tempfile.TemporaryDirectory() as folder:

        def timed(name, *arguments, **environment):
            def once():
                own = [str(argument).replace("OUT", f"{folder}/{next(numbers)}.csv") for argument in arguments]
                before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
                subprocess.run(command(*own), env=os.environ | environment, cwd=folder, check=True, capture_output=True)
                after = resource.getrusage(resource.RUSAGE_CHILDREN)
                return (
                    time.perf_counter() - started,
                    after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
                )

            return [name, *(f"{median(own):.1f}" for own in zip(*[once() for _ in range(4)][1:], strict=True))]

        rows = [
            timed("predict, one question", "predict", options.run, *asked),
            timed(f"predict, {len(prompts):,} rows", "predict", options.run, options.table, "--out", "OUT"),
            timed("evaluate, the same rows", "evaluate", options.run, options.table),
        ]
        if options.earlier:
            rows.append(timed("earlier, one question", "predict", options.run, *asked, PYTHONPATH=str(options.earlier)))
    print(format_table(["command", "seconds", "CPU seconds"], rows))


def command(*arguments):
    return [sys.executable, "-m", "lightning_vqa", *map(str, arguments)]


def png(picture):
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def absolute(path):
    return Path(path).resolve()


def main():
    measures = {"abstain": abstaining, "serve": serving, "predict": predicting}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("run", type=absolute, help="A run's folder.")
    parser.add_argument("table", type=absolute, help="Its test split, with the columns image, question and answer.")
    parser.add_argument("--other_photos", type=absolute, help="A folder of photos of another kind.")
    parser.add_argument("--targets", type=float, nargs="+", default=[0.4, 0.5, 0.6, 0.7])
    parser.add_argument("--requests", type=int, default=128)
    parser.add_argument("--earlier", type=absolute, help="A checkout of an earlier version that can load this run.")
    options = parser.parse_args()
    log.setLevel("ERROR")
    measures[options.measure](from_pretrained(options.run), list(read_prompts(Table(), options.table)), options)


if __name__ == "__main__":
    main()

"""The size of a report on 20,000 and on 200,000 generated questions, and the time to write, open and search it."""

import shutil
import tempfile
import time
from pathlib import Path

import generated
import numpy as np
import yaml
from playwright.sync_api import sync_playwright

from lightning_vqa import write_report
from lightning_vqa.analysis.report import PHOTOS
from lightning_vqa.analysis.tables import format_table
from lightning_vqa.files import write_json
from lightning_vqa.tables.writing import write_table

QUESTIONS_A_PHOTO = 5


def write_evaluation(folder, count):
    """Questions shaped like VQA's, with ten answers each. Every photo is one of 20, of 640 x 480."""
    rng, photos = np.random.default_rng(0), count // QUESTIONS_A_PHOTO
    for number in range(photos):
        path = folder / f"{number}.jpg"
        path.write_bytes(generated.jpeg(rng)) if number < 20 else path.hardlink_to(folder / f"{number % 20}.jpg")
    answers = np.array(generated.WORDS, object)[generated.ten_answers(rng, count)].tolist()
    records = []
    for row, (question, own) in enumerate(zip(generated.sentences(rng, count, 6.2), answers, strict=True)):
        photo, given = row // QUESTIONS_A_PHOTO, answers[row - row % 2][0]
        asked = {"id": str(row), "image": f"{photo}.jpg", "question": question, "choices": None, "answers": own}
        result = {"prediction": given, "confidence": rng.random(), "score": min(1, 0.3 * own.count(given))}
        records.append(asked | result | {"group": str(photo), "type": f"type {row % 3}"})
    write_table(folder / "predictions/test.jsonl", records)
    write_table(folder / "questions.csv", [{"image": "0.jpg", "question": "What?", "answer": "This."}])
    unused = dict.fromkeys(("test/accuracy", "test/accuracy_low", "test/accuracy_high", "test/macro_f1"), 0.5)
    write_json(folder / "metrics.json", {"test/questions": count} | unused)
    data = {"source": {"class_path": "Table"}, "root": str(folder / "questions.csv")}
    (folder / "config.yaml").write_text(yaml.safe_dump({"data": data}))


def timed(call):
    start = time.perf_counter()
    call()
    return f"{time.perf_counter() - start:.2f}"


def measure(folder, page):
    report = folder / "report.html"
    bare = write_report(folder, photos=0).stat().st_size
    writing = timed(lambda: write_report(folder))
    opening = timed(lambda: (page.goto(report.as_uri()), page.locator("article").first.wait_for()))
    searches = [timed(lambda words=words: page.get_by_label("Search").fill(words)) for words in ("w1z", "w7z w2z")]
    return [f"{bare / 1e6:.1f}", f"{report.stat().st_size / 1e6:.1f}", writing, opening, *searches]


def main():
    rows = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in (20_000, 200_000):
            with tempfile.TemporaryDirectory() as folder:
                write_evaluation(Path(folder), count)
                rows.append([f"{count:,}", *measure(Path(folder), browser.new_page())])
    times = ["write, s", "open, s", "first search, s", "next search, s"]
    print(format_table(["questions", "MB with no photos", f"MB with {PHOTOS}", *times], rows))


if __name__ == "__main__":
    main()

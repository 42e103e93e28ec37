"""Run folders with chosen predictions, and ways to read a report as a user does."""

import html
import re

import yaml

from lightning_vqa.analysis.report import write_report
from lightning_vqa.files import write_json
from lightning_vqa.tables.writing import write_table
from tests.support import samples

MARKUP = '</script><img src=x onerror="document.title=1"><b>&amp;{{7*7}}'


def record(number, question="What color is it?", right="red", given=None, confidence=0.5, **others):
    given = right if given is None else given
    return {
        "id": f"q{number}",
        "image": f"images/{number}.png",
        "question": question,
        "choices": None,
        "answers": [right],
        "group": str(number),
        "prediction": given,
        "confidence": confidence,
        "type": "other",
        "score": float(given == right),
    } | others


def write_evaluation(folder, records, photos=(), **figures):
    """An evaluation's folder. Its table lies beside it, with those of the photos that are asked for."""
    root = folder.parent / "data"
    samples.write_images(root, photos)
    samples.write_csv(root / "questions.csv", samples.table_rows(list(photos)[:1] or [0]))
    write_table(folder / "predictions" / "test.jsonl", records)
    accuracy = sum(own["score"] for own in records) / len(records)
    known = {"questions": len(records), "accuracy": accuracy, "accuracy_low": 0, "accuracy_high": 1, "macro_f1": 0}
    write_json(folder / "metrics.json", {f"test/{name}": value for name, value in (known | figures).items()})
    (folder / "config.yaml").write_text(
        yaml.safe_dump({"data": {"source": {"class_path": "Table"}, "root": str(root)}})
    )
    return folder


def words_of(folder, *arguments, **options):
    """The text of a folder's report, without what its script adds."""
    markup = write_report(folder, *arguments, **options).read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<.*?>", " ", markup)).split())


def visit(page, path):
    """Open a report, and wait for its cards."""
    page.goto(path.absolute().as_uri())
    page.locator("article").first.wait_for()


def shown_ids(page):
    return page.locator("#cards .source bdi:first-child").all_inner_texts()


def fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 600})
    return page.evaluate("document.documentElement.scrollWidth") <= 320

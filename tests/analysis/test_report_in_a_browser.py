"""The reports as a reader uses them."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from lightning_vqa.analysis.audit.names import PLAIN_NAMES
from lightning_vqa.analysis.report import write_report
from lightning_vqa.files import read_json
from tests.support import samples
from tests.support.commands import predictions_of, run
from tests.support.reports import MARKUP, fits_a_phone, record, shown_ids, visit, write_evaluation
from tests.support.tiny_models import BACKBONE

BARE_KEYS = re.compile(r"\b(A\+[QI]|Q\+I|ngrams|frequency)\b")


@pytest.fixture
def chest_report(tmp_path):
    """3,000 questions. Three mistakes, and one right answer, are about effusions."""
    records = [record(n, "Is the heart big?", "no", "yes" if n % 10 == 0 else "no", n / 4000) for n in range(3000)]
    for n, confidence in ((7, 0.91), (1501, 0.99), (2999, 0.95)):
        records[n] = record(n, "Is there a pleural Effusion?", "yes", "no", confidence, type="fluid")
    records[8] = record(8, "Où est l\u2019épanchement?", "effusion", type="fluid")
    return write_report(write_evaluation(tmp_path / "chest", records, [7, 1501]), photos=5)


def test_search_and_filters_cover_every_question_and_survive_back(page, chest_report, tmp_path):
    visit(page, chest_report)
    search, count = page.get_by_label("Search"), page.locator("output")
    assert (page.locator("h1").inner_text(), count.inner_text()) == ("chest", "3,000 questions.")
    for typed, found in {
        "effusion": ["q1501", "q2999", "q7", "q8"],
        "  EFFUSION   pleural ": ["q1501", "q2999", "q7"],
        "l'epanchement": ["q8"],
        "q2998": ["q2998"],
        "/1234.png": ["q1234"],
        **{label: [] for label in ("right", "model", "sure", "enlarge", "null", ".*")},
    }.items():
        search.fill(typed)
        assert shown_ids(page) == found, typed
    search.fill("effusion")
    page.get_by_label("Outcome").select_option("wrong")
    page.get_by_label("Order").select_option(label="As in the data")
    (tmp_path / "other.html").write_text("Elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    expect(count).to_have_text("3 of 3,000 questions.")
    assert (search.input_value(), shown_ids(page)) == ("effusion", ["q7", "q1501", "q2999"])

    page.get_by_role("link", name="300 of 2,996").click()
    assert (count.inner_text(), search.input_value()) == ("300 of 3,000 questions.", "")
    assert page.get_by_label("Confusion").input_value() == "no → yes"
    page.get_by_role("button", name="Next").click()
    assert shown_ids(page) == [f"q{n}" for n in range(2750, 2510, -10)]
    page.go_back()
    expect(page.locator("nav span")).to_have_text("Page 1 of 13")
    page.go_back()
    expect(search).to_have_value("effusion")
    page.get_by_role("link", name="fluid").click()
    assert count.inner_text() == "4 of 3,000 questions."
    page.goto(f"{chest_report.as_uri()}#page=9999&order=x")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    assert len(shown_ids(page)) == 24


def test_cards_name_their_source_and_enlarge_on_a_phone_in_either_scheme(page, chest_report):
    visit(page, chest_report)
    assert fits_a_phone(page)
    page.get_by_label("Most confident mistakes").get_by_role("link").first.click()
    card = page.locator("#cards article")
    expect(card).to_be_in_viewport()
    assert all(part in card.inner_text() for part in ("q1501", "images/1501.png", "99.0% sure", "✗ no", "answer: yes"))
    card.get_by_label("Enlarge").click()
    small, large = (image.bounding_box() for image in page.get_by_alt_text("images/1501.png").all())
    assert small["height"] < 200 < 270 < large["height"] and large["x"] + large["width"] <= 320
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [32, 32]
    page.get_by_role("button", name="Close").click()
    expect(page.locator("dialog")).to_be_hidden()

    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 765

    for scheme, sign in (("light", 1), ("dark", -1)):
        page.emulate_media(color_scheme=scheme)
        for selector in ("body", "section", "article", "select"):
            assert sign * (brightness(selector, "backgroundColor") - brightness(selector, "color")) > 0.6


def test_users_text_stays_text_and_nothing_is_fetched(page, tmp_path):
    long = MARKUP + "w" * 300
    texts = {"id": MARKUP, "image": MARKUP, "type": long, "choices": [long, "b"], "by": {MARKUP: long}}
    records = [record(0, long, long, f"{long}!", **texts), record(1, by={MARKUP: "b"})]
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    visit(page, write_report(write_evaluation(tmp_path / "<b>&amp;", records)))
    assert page.locator("article").first.text_content().count(MARKUP) == 6
    assert page.locator("img, b:not(.track b)").count() == 0
    assert (page.title(), len(requests), errors) == ("<b>&amp; · Evaluation", 1, [])
    assert fits_a_phone(page)
    page.get_by_label(f"Accuracy by {MARKUP}").get_by_role("link").first.click()
    assert shown_ids(page) == [MARKUP]


def test_a_released_audit_is_filtered_by_shortcut_under_plain_names(page, tmp_path):
    visit(page, write_report(shutil.copytree(Path(__file__).parent / "format_1/audit", tmp_path / "audit")))
    assert '"No image" scores 75.0%' in page.locator("header").inner_text()
    assert not BARE_KEYS.search(page.locator("main").text_content())
    page.get_by_label("Solved by").select_option("Longest choice")
    assert page.locator("output").inner_text() == "90 of 120 questions."
    assert fits_a_phone(page)


def audit_in_browser(page, rows, *options):
    table = samples.write_csv(Path("benchmark.csv"), rows)
    encoders = "--data.image_encoder", BACKBONE, "--data.text_encoder", "train"
    run("audit", table, *encoders, "--epochs", 1, "--repeats", 1, "--out", "audit", *options)
    visit(page, Path("audit/report.html"))
    assert not BARE_KEYS.search(page.locator("header").text_content() + page.locator("main").text_content())
    assert fits_a_phone(page)
    return predictions_of(Path("audit"))


def test_an_audit_is_filtered_by_each_shortcut_and_each_given_model(page, tmp_path):
    """In two questions of three, the longest choice is right."""
    samples.write_images(tmp_path, range(90))
    rows = [
        {"id": f"q{n}", "image": f"images/{n}.png", "question": f"Which is number {n}?", "type": "ab"[n % 2]}
        | {"choices": "|".join(np.roll([f"the longest {n}", f"b{n}", f"c{n}", f"d{n}"], n))}
        | {"answer": f"the longest {n}" if n % 3 else f"b{n}"}
        for n in range(90)
    ]
    replies = {
        "<b>good.csv": [{"id": row["id"], "prediction": row["answer"]} for row in rows[:85]],
        "weak.csv": [{"id": f"q{n}", "prediction": f"b{n}"} for n in range(90)],
    }
    files = [samples.write_csv(Path(name), own) for name, own in replies.items()]
    questions, count = audit_in_browser(page, rows, "--predictions", *files), page.locator("output")
    assert "has shortcuts" in page.locator(".verdict").inner_text()
    shortcuts = read_json(Path("audit/summary.json"))["shortcuts"]
    assert "longest" in shortcuts
    for key in shortcuts:
        page.get_by_label("Accuracy of each probe", exact=True).get_by_text(PLAIN_NAMES[key], exact=True).click()
        assert count.inner_text() == f"{sum(key in own['shortcuts'] for own in questions)} of 90 questions."
        assert all(PLAIN_NAMES[key] in card for card in page.locator("article").all_text_contents())
    page.get_by_role("link", name="Show all").click()
    page.get_by_label("Subset").select_option("shortcut-free")
    assert count.inner_text() == f"{sum(own['shortcut_free'] for own in questions)} of 90 questions."
    page.get_by_label("Subset").select_option("")
    page.get_by_label("<b>good").select_option("wrong")
    assert sorted(shown_ids(page)) == [f"q{n}" for n in range(85, 90)]
    assert "<b>good: ✗ no answer" in page.locator("article").first.inner_text()
    assert page.locator("article img").count() == 5
    assert re.search(r"(?s)<b>good\s+94\.4%.*weak\s+33\.3%", page.get_by_label("Leaderboard").inner_text())
    assert re.search(r"<b>good\s+weak\s+\* \+61\.1", page.get_by_label("Each model's lead").inner_text())


@pytest.mark.parametrize("choices", [{"choices": "aa|bb|cc|dd"}, {}], ids=["choices", "open"])
def test_an_audit_with_no_shortcut_and_no_images_offers_neither(page, choices):
    answers = np.random.default_rng(0).choice(["aa", "bb", "cc", "dd"], 60)
    audit_in_browser(page, [{"question": f"What is {n}?", "answer": own} | choices for n, own in enumerate(answers)])
    assert "No shortcut was found" in page.locator(".verdict").inner_text()
    assert page.locator("output").inner_text() == "60 questions."
    assert page.locator("img, .shortcut, select[name=shortcut], select[name=subset]").count() == 0
    assert not re.search("Photo|photos|Models|null|undefined", page.locator("main").inner_text())
    page.get_by_label("Enlarge", exact=True).first.click()
    expect(page.locator("dialog")).to_contain_text("What is")

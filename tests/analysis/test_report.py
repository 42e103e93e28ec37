from tests.support import samples
from tests.support.commands import fit, run

MARKUP = '<img src=x onerror="document.title=1"><b>'


def test_the_report_shows_photos_filters_and_keeps_text_as_text(tmp_path, page):
    samples.write_images(tmp_path, range(80))
    rows = [row | {"type": MARKUP, "question": row["question"] + MARKUP} for row in samples.table_rows(range(80))]
    metrics = fit("linear", samples.write_csv(tmp_path / "t.csv", rows), tmp_path / "run")
    run("report", "run")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "run/report.html").as_uri())
    cards = page.locator("article:visible")
    assert (cards.count(), page.title(), len(requests)) == (16, "Run: Own table", 1)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [32] * 16
    assert page.locator("polyline").count() == 2
    assert MARKUP in cards.first.inner_text()
    page.get_by_label("Outcome").select_option("wrong")
    assert cards.count() == 16 * (1 - metrics["test/accuracy"]) > 0
    page.get_by_label("Search").fill("which color")
    assert cards.count() == 8 * (1 - metrics["test/accuracy"])

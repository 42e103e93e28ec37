import re

from playwright.sync_api import expect

from tests.support.commands import PROJECT, start


def test_the_demo_answers_in_a_browser_on_loopback(grounded_run, tables, page):
    process = start("-u", PROJECT / "scripts/demo.py", grounded_run)
    try:
        address = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
        assert address.startswith("http://127.0.0.1:")
        assert page.request.get(f"{address}/config").json()["analytics_enabled"] is False
        page.goto(address)
        expect.set_options(timeout=60_000)
        page.get_by_label("Question").fill("What color is it?")
        page.get_by_role("button", name="Ask").click()
        expect(page.get_by_text("give it choices")).to_be_visible()
        page.locator("input[type=file]").first.set_input_files(tables / "images/2.png")
        expect(page.locator("img[src*='2.png']")).to_be_visible()
        page.get_by_label("Choices").fill("blue\n<b>red</b>")
        page.get_by_role("button", name="Ask").click()
        expect(page.get_by_test_id("<b>red</b>-confidence-set")).to_contain_text("<b>red</b>")
        expect(page.locator("img[src*='image.webp']")).to_be_visible()
    finally:
        process.kill()

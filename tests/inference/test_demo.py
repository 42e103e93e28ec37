import re
import shutil
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect

from lightning_vqa import from_pretrained
from lightning_vqa.files import read_json, write_json
from lightning_vqa.inference import demo_texts
from tests.support import samples
from tests.support.commands import PROJECT, start
from tests.support.samples import QUESTIONS

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def demo(grounded_run, tmp_path_factory):
    folder, scratch = (
        shutil.copytree(grounded_run, tmp_path_factory.mktemp("demo") / "paints"),
        tmp_path_factory.mktemp("t"),
    )
    write_json(folder / "metrics.json", read_json(folder / "metrics.json") | {"test/blind_accuracy": 0.123})
    process = start("-u", PROJECT / "scripts/demo.py", folder, TMPDIR=str(scratch))
    try:
        address = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
        yield SimpleNamespace(address=address, uploads=next(scratch.glob("lightning-vqa-demo-*")), run=folder)
    finally:
        process.terminate()
    process.communicate(timeout=60)
    assert not list(scratch.glob("lightning-vqa-demo-*"))


def upload(page, name, content):
    if (remove := page.get_by_label("Remove Image")).count():
        remove.click()
    with page.expect_response("**/gradio_api/file=**") as shown:
        page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "image/png", "buffer": content})
    return shown.value


def ask(page):
    page.get_by_role("button", name="Ask").click()
    return page.locator("#result")


def wait_for_files(page, folder, names):
    for _ in range(600):
        if (found := [file.name for file in folder.rglob("*") if file.is_file()]) == names:
            return
        page.wait_for_timeout(100)
    pytest.fail(f"The demo keeps {found}")


def test_a_visit_on_a_desktop(demo, page):
    assert demo.address.startswith("http://127.0.0.1:")
    assert page.request.get(f"{demo.address}/config").json()["analytics_enabled"] is False
    page.goto(demo.address)
    accuracy = read_json(demo.run / "metrics.json")["test/accuracy"]
    expect(page.locator("#about")).to_contain_text(re.compile(rf"paints.*Own table.*{accuracy:.1%}.*12\.3%", re.S))
    page.get_by_role("button", name=QUESTIONS[0]).click()
    expect(page.get_by_label("Question")).to_have_value(QUESTIONS[0])
    expect(ask(page)).to_contain_text("give it choices")

    assert upload(page, "secret.png", samples.picture(2)).headers["cache-control"] == "no-store"
    page.get_by_label("Choices").fill("blue, red")
    expect(ask(page)).to_contain_text("Did you mean 2 choices?")
    markup = "<i>zork</i> ${7*7} {{7}}"
    page.get_by_label("Choices").fill(f"blue\n{markup}")
    expect(page.locator("#result")).to_have_text("")
    choices = ask(page).get_by_role("listitem")
    expect(choices.filter(has_text=markup)).to_contain_text("has not learnt these words")
    expect(choices.filter(has_text="blue")).not_to_contain_text("has not learnt")
    expect(page.get_by_alt_text("darkened where")).to_be_visible()
    assert not page.get_by_role("button", name=re.compile("share", re.I)).count()

    page.get_by_label("Question").fill("Is there a rib fracture?")
    expect(choices).to_have_count(0)
    expect(ask(page)).to_contain_text("No answer: unfamiliar question")
    page.get_by_label("Question").fill(QUESTIONS[1])
    held = []
    page.route("**/queue/join*", lambda route: held.append(route), times=1)
    with page.expect_request("**/queue/join*"):
        ask(page)
    page.get_by_label("Question").fill("Changed while the model was answering?")
    with page.expect_response("**/queue/data*"):
        held[0].continue_()
    page.wait_for_timeout(2000)
    expect(choices).to_have_count(0)

    for content, message in {b"": "file is empty", b"\0\0\0\x18ftypheic": "HEIC", b"text": "not a known"}.items():
        upload(page, "bad.png", content)
        expect(page.locator("#problem")).to_contain_text(message)
        expect(page.locator("#result")).to_have_text("")
        expect(ask(page)).to_contain_text(message)
    assert demo.uploads.name not in page.inner_text("body")

    wait_for_files(page, demo.uploads, ["bad.png"])
    stored = page.evaluate("async () => JSON.stringify([localStorage, sessionStorage, await indexedDB.databases()])")
    assert stored == "[{},{},[]]"
    page.goto("about:blank")
    wait_for_files(page, demo.uploads, [])


def test_on_a_phone_the_result_scrolls_into_view(demo, page, tmp_path):
    page.set_viewport_size({"width": 320, "height": 568})
    page.goto(demo.address)
    Image.new("RGB", (64, 64), "white").save(tmp_path / "blank.png")
    upload(page, "blank.png", (tmp_path / "blank.png").read_bytes())
    page.get_by_label("Choices").fill("blue\nred\n" + "long" * 30)
    page.get_by_label("Question").fill(QUESTIONS[0])
    page.get_by_label("Question").press("Enter")
    expect(page.get_by_text("No answer: unfamiliar image")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_choices_that_cannot_be_said_are_marked_and_a_failure_shows_no_path(open_run, monkeypatch):
    model = from_pretrained(open_run)
    shown = demo_texts.result(model, samples.picture(0), QUESTIONS[0], "crimson\nblue", "")
    assert re.search(r"crimson\s*<small>The model cannot say this", shown)
    assert shown.count("cannot say") == 1
    monkeypatch.setattr(model, "answer", lambda *_, **__: (open_run / "gone").read_text())
    shown = demo_texts.result(model, samples.picture(0), QUESTIONS[0], "", "")
    assert "The model failed" in shown
    assert str(open_run) not in shown

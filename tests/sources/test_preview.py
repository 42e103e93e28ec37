import json
import subprocess
import sys

from lightning_vqa.cli import main
from tests.support import samples
from tests.support.commands import PROJECT

TABLE = "image,question,truth,split,mood\n0.png,Color\x1b[2J?,red,train,calm\n9.png,Shape?,box,test,glad\n"


def test_json_gives_the_counts_and_the_first_row_without_torch(tmp_path):
    samples.write_images(tmp_path, [0])
    (tmp_path / "t.csv").write_text(TABLE.replace("truth", "answer"))
    code = "import sys, lightning_vqa.cli as cli; cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", code, "preview", tmp_path / "t.csv", "--json"]
    found = json.loads(subprocess.run(command, cwd=PROJECT, capture_output=True, check=True).stdout)
    assert (found["questions"], found["images"], found["missing_images"]) == (2, 1, ["9.png"])
    assert found["splits"] == {"train": 1, "test": 1}
    assert found["first"] == {"question": "Color\x1b[2J?", "choices": None, "answers": ["red"]}


def test_the_text_names_each_fields_column_and_holds_no_escape_code(tmp_path, capsys):
    (tmp_path / "t.csv").write_text(TABLE.replace("mood", "\x1b[31mmood"))
    main(["preview", "t.csv", "--data.source.columns.answer", "truth"])
    shown = capsys.readouterr().out
    assert "answer from truth" in shown
    assert "Unused columns  \\x1b[31mmood" in shown
    assert "\x1b" not in shown

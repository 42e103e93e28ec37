import tracemalloc

import openpyxl
import pytest

from lightning_vqa.errors import UserError
from lightning_vqa.sources import Table


def test_a_formatted_cell_in_a_far_corner_costs_no_memory(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["question", "answer"])
    workbook.active.append(["Q?", "a"])
    workbook.active["Z1048576"].number_format = "0.00"
    workbook.save(tmp_path / "t.xlsx")
    tracemalloc.start()
    rows = list(Table().rows(tmp_path / "t.xlsx", False))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [row["answers"] for row in rows] == [["a"]]
    assert peak < 20e6


@pytest.mark.parametrize(
    ("name", "template"),
    [("t.json", "%s"), ("t.jsonl", '{"question": "Q?", "answer": %s}'), ("t.csv", "question,choices,answer\nQ?,%s,a")],
)
def test_deep_nesting_is_a_clear_error(tmp_path, name, template):
    (tmp_path / name).write_text(template % ("[" * 5000 + "]" * 5000))
    with pytest.raises(UserError, match=r"nested too deeply"):
        Table().table(tmp_path / name)


def test_an_error_names_a_few_columns(tmp_path):
    (tmp_path / "t.csv").write_text(",".join(f"c{number}" for number in range(3000)) + "\n" + "x," * 2999 + "x")
    with pytest.raises(UserError, match="c11 and 2,988 more"):
        Table().table(tmp_path / "t.csv")

import tracemalloc

import openpyxl
import pytest

from lightning_vqa.errors import UserError
from lightning_vqa.sources import Table
from lightning_vqa.tables.writing import write_table


def test_a_formatted_cell_in_a_far_corner_costs_no_memory(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["question", "answer"])
    workbook.active.append(["Q?", "a"])
    workbook.active["Z1048576"].number_format = "0.00"
    workbook.active["XFD2"].number_format = "0.00"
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


def test_long_questions_are_read_whole_up_to_the_limit(tmp_path):
    longest = ("A. " * 5000)[:9999] + "?"
    write_table(tmp_path / "t.csv", [{"question": f"B{longest[1:]}", "answer": "a"}] * 3)
    assert [len(row["question"]) for row in Table().rows(tmp_path / "t.csv", False)] == [10_000] * 3
    write_table(tmp_path / "t.csv", [{"question": f"B{longest * 500}", "answer": "a"}])
    with pytest.raises(UserError, match="row 2: a text has 5,000,001 characters, and the limit is 10,000"):
        Table().table(tmp_path / "t.csv")


def test_an_error_names_a_few_columns(tmp_path):
    (tmp_path / "t.csv").write_text(",".join(f"c{number}" for number in range(3000)) + "\n" + "x," * 2999 + "x")
    with pytest.raises(UserError, match="c11 and 2,988 more"):
        Table().table(tmp_path / "t.csv")

import json
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa.errors import UserError
from lightning_vqa.sources import Columns, Table
from lightning_vqa.tables.opening import SUFFIXES
from lightning_vqa.tables.writing import write_table
from tests.support import samples

CLEAN = 'image,question,answer\na.png,"Red, or blue?",red\nb.png,Où ça?,ici\n'
EXPECTED = [("a.png", "Red, or blue?", ["red"]), ("b.png", "Où ça?", ["ici"])]
TRICKY = ["None", "NA", "null", "007", "1.50", "TRUE", "2", "-5", "=1+1", "HER2+", "HER2-"]


def read(content, name="data.csv", choices=False, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(Table(**options).rows(Path(name), choices))


def essentials(rows):
    return [(row["image"], row["question"], row["answers"]) for row in rows]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_text_as_typed(tmp_path, suffix):
    write_table(tmp_path / f"t{suffix}", [{"image": "a.png", "question": "Q?", "answer": text} for text in TRICKY])
    assert list(Table().questions(tmp_path / f"t{suffix}", choices=False)["answers"]) == [[text] for text in TRICKY]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("image,question,", "Image, Question ,"),
        CLEAN.replace("\nb", "\n\n,,\nb") + "\n\n",
        "My questions\n\n" + CLEAN,
        "Question,,\n" + CLEAN,
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(" ", "\xa0").replace("red", "\u200bred\0"),
        "sep=;\nimage;question;answer\na.png;Red, or blue?;red\nb.png;Où ça?;ici",
        '"image";"question";"answer"\n"a.png";"Red, or blue?";"red"\n"b.png";"Où ça?";"ici"',
        "image\tquestion\tanswer\na.png\tRed, or blue?\tred\nb.png\tOù ça?\tici",
        ',answer,image,question\n0,red,a.png,"Red, or blue?"\n1,ici,b.png,Où ça?',
    ],
)
def test_a_resaved_file_reads_as_the_clean_one(content):
    assert essentials(read(content)) == EXPECTED


@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).filter(str.strip), min_size=1))
def test_any_text_survives_being_written_and_read(texts):
    texts = [f"q{text}?".replace("\xa0", " ") for text in texts]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("t.csv", "t.tsv", "t.jsonl"):
            write_table(Path(folder, name), [{"question": text, "answer": "a"} for text in texts])
            assert [row["question"] for row in Table().rows(Path(folder, name), False)] == texts


def test_json_numbers_and_mixed_ids_are_text():
    lines = ['{"id": 1, "question": "q", "answer": 2}', '{"id": "b", "question": "q", "answer": "2"}']
    rows = read("\n".join([*lines, '{"id": 3, "question": "q", "answer": 1.50}']), "t.jsonl")
    assert [(row["id"], *row["answers"]) for row in rows] == [("1", "2"), ("b", "2"), ("3", "1.50")]


@pytest.mark.parametrize(
    "document",
    [
        {"version": 1, "data": [{"question": "q", "answer": "a"}]},
        {"question": {"0": "q"}, "answer": {"0": "a"}},
        {"question": ["q"], "answer": ["a"]},
        {"question": "q", "answer": "a"},
    ],
)
def test_the_usual_json_layouts(document):
    assert [(row["question"], row["answers"]) for row in read(json.dumps(document), "t.json")] == [("q", ["a"])]


def test_spreadsheet_cells_read_as_shown(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["A title"])
    workbook.active.append(["question", "answer"])
    for value, number_format in [(True, "General"), (2, "General"), (1.5, "0.00"), (7, "000"), (0.05, "0%")]:
        workbook.active.append(["q", value])
        workbook.active.cell(workbook.active.max_row, 2).number_format = number_format
    workbook.save(tmp_path / "t.xlsx")
    assert [row["answers"][0] for row in Table().rows(tmp_path / "t.xlsx", False)] == ["TRUE", "2", "1.50", "007", "5%"]


def test_formulas_are_written_as_text(tmp_path):
    for name in ("t.csv", "t.xlsx"):
        write_table(tmp_path / name, [{"question": "=cmd()", "answer": "-5"}])
    assert (tmp_path / "t.csv").read_text("utf-8-sig").splitlines()[1] == "'=cmd(),-5"
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"].data_type == "s"


def test_other_column_names_are_mapped_and_the_error_says_how():
    content = CLEAN.replace("image,", "pic,").replace(".png", "").replace("answer", "truth")
    with pytest.raises(UserError, match=r"pic, question, truth.*`data\.source\.columns\.answer"):
        read(content)
    with pytest.raises(UserError, match=r"`data\.source\.columns\.image"):
        Table(Columns(answer="truth")).images(Path("data.csv"))
    assert essentials(read(content, columns=Columns(image="pic", answer="truth")))[0] == ("a", *EXPECTED[0][1:])


@pytest.mark.parametrize(
    "content",
    [
        "question,choices,answer\nq,x|y|z,z\nq,x|y,X",
        'question,choices,answer\nq,"[""x"", ""y"", ""z""]",C\nq,"[\'x\', \'y\']",a',
        "question,choices,answer\nq,['x' 'y' 'z'],z\nq,['x' 'y'],x",
        "question,A,B,C,answer\nq,x,y,z,2\nq,x,y,,0",
        "question,A,B,C,answer\nq,x,y,z,3\nq,x,y,,1",
        "question,A,B,C,D,answer\nq,x,y,,z,(D)\nq,x,y,,,(A)",
    ],
)
def test_choices_and_the_right_one_in_each_form(content):
    rows = [(row["choices"], row["label"], row["answers"]) for row in read(content, choices=True)]
    assert rows == [(["x", "y", "z"], 2, ["z"]), (["x", "y"], 0, ["x"])]


def test_choices_and_answers_as_objects():
    record = {"question": "q", "choices": {"B": "y", "A": "x"}, "answer": "B", "answers": {"text": ["y", "why"]}}
    (row,) = read(json.dumps(record), "t.jsonl")
    assert (row["choices"], row["answers"]) == (["x", "y"], ["y", "why"])


def test_twenty_six_choices():
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    content = f"question,{','.join(letters)},answer\nq,{','.join(f'c{letter}' for letter in letters)},Z"
    assert read(content, choices=True)[0]["answers"] == ["cZ"]


@pytest.mark.parametrize(
    ("row", "reading", "right"), [("2|1|3,1", "number", "2"), ("B|A,A", "letter", "B"), ("x|y,1", "index", "y")]
)
def test_an_ambiguous_answer_is_asked_about(row, reading, right):
    with pytest.raises(UserError, match="answer_is"):
        read(f"question,choices,answer\nq,{row}", choices=True)
    assert read(f"question,choices,answer\nq,{row}", choices=True, answer_is=reading)[0]["answers"] == [right]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,q,x|y,z", "not among the choices"),
        ("1,q,x|y,x", "id '1' was already used"),
        ("2,,x|y,x", "question is empty"),
        ("2,q,x|y,", "answer is empty"),
        ("2,q, or not,x|y,x", "more cells than columns"),
        ('2,"q,x|y,x', "quote"),
        (f"2,{'word ' * 10_000},x|y,x", "the limit is 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_named(row, message):
    with pytest.raises(UserError, match=rf"data\.csv, row 3: .*{message}"):
        read(f"id,question,choices,answer\n1,q,x|y,x\n{row}", choices=True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_own_encodings(encoding):
    assert essentials(read(CLEAN.encode(encoding))) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Какого цвета эта дверь?,красная", "cp1251"), ("这扇门是什么颜色？,红色", "gbk")],  # noqa: RUF001
)
def test_another_encoding_is_refused_by_name(text, encoding):
    with pytest.raises(UserError, match="UTF-8"):
        read(f"question,answer\n{text}\n".encode(encoding))


def test_choices_that_were_not_told_apart_are_an_error():
    with pytest.raises(UserError, match=r"row 2: .*two or more choices"):
        read("question,choices,answer\nq,x or y,x", choices=True)


def test_a_recipe_that_needs_choices_names_the_one_that_does_not():
    with pytest.raises(UserError, match=r"conf/lstm\.yaml"):
        read(CLEAN, choices=True)


def test_image_paths_are_relative_to_the_table(tmp_path):
    (tmp_path / "data/my photos").mkdir(parents=True)
    (tmp_path / "data/my photos/a b.png").write_bytes(b"photo")
    table = samples.write_csv(
        tmp_path / "data/t.csv", [{"image": "my photos\\a b.png", "question": "q", "answer": "a"}]
    )
    names = list(Table().questions(table, choices=False)["image"])
    assert [content for _, content in Table().images(table).read(names)] == [b"photo"]


def test_a_table_that_looks_like_a_split_is_never_passed_over(tmp_path):
    for name in ("train.csv", "test_set.csv"):
        (tmp_path / name).write_text(CLEAN)
    assert Table().table(tmp_path, choices=False)["split"].to_pylist() == ["train", "train", "test", "test"]
    (tmp_path / "test_set.csv").write_text(CLEAN.replace("question", "asked"))
    with pytest.raises(UserError, match=r"test_set\.csv"):
        Table().questions(tmp_path, choices=False)


def test_an_edited_table_is_read_again(tmp_path):
    for answer in ("old", "newer"):
        table = samples.write_csv(tmp_path / "t.csv", [{"question": "q", "answer": answer}])
        assert Table().questions(table, choices=False)[0]["answers"] == [answer]

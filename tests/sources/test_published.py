import shutil
from collections import Counter

import pytest

from lightning_vqa.errors import UserError
from lightning_vqa.sources import VQA, Babi, EasyVQA, Visual7W
from lightning_vqa.sources.download import download
from tests.support import samples

SETS = [(Visual7W, samples.write_visual7w), (VQA, samples.write_vqa)]


def contents(source, root):
    questions = source.questions(root)
    return questions.to_list(), dict(source.images(root).read(sorted(set(questions["image"]))))


def test_visual7w_hides_the_right_answer_among_the_wrong_ones(tmp_path):
    rows = Visual7W().questions(samples.write_visual7w(tmp_path)).to_list()
    assert all([row["choices"][row["label"]]] == row["answers"] for row in rows)
    assert {row["label"] for row in rows} == {0, 1, 2, 3}
    assert Counter(row["split"] for row in rows) == {"train": 48, "val": 16, "test": 16}


def test_vqa_joins_annotations_by_id_and_has_no_test_labels(tmp_path):
    for row in VQA().questions(samples.write_vqa(tmp_path)):
        if row["split"].startswith("test"):
            assert (row["label"], row["answers"]) == (None, None)
        else:
            assert row["choices"][row["label"]] == row["answers"][0] == samples.colour(int(row["id"]) // 10)


def test_vqa_v2_is_open_ended(tmp_path):
    samples.write_vqa(tmp_path, "v2_")
    assert len(VQA(release=2).questions(tmp_path, choices=False)) == 43
    with pytest.raises(UserError, match=r"conf/lstm\.yaml"):
        VQA(release=2).questions(tmp_path, choices=True)


@pytest.mark.parametrize("into_own_folder", [False, True])
@pytest.mark.parametrize(("source", "write"), SETS)
def test_unpacked_files_read_as_the_zips_do(tmp_path, source, write, into_own_folder):
    for archive in write(tmp_path / "zipped").iterdir():
        shutil.unpack_archive(archive, tmp_path / "unpacked" / (archive.stem if into_own_folder else ""))
    rows, images = contents(source(), tmp_path / "zipped")
    assert all(images.values())
    assert contents(source(), tmp_path / "unpacked") == (rows, images)


@pytest.mark.parametrize(("source", "write"), SETS)
def test_with_no_root_the_files_are_downloaded(tmp_path, server, source, write):
    server.files = {path.name: path.read_bytes() for path in write(tmp_path / "files").iterdir()}
    assert contents(source(mirror=f"{server.url}/files"), None) == contents(source(), tmp_path / "files")


def test_a_broken_download_resumes(tmp_path, server):
    server.files, server.cut_next_download_at = {"big.zip": bytes(range(256)) * 1024}, 1 << 17
    assert download(f"{server.url}/files/big.zip", tmp_path / "big.zip").read_bytes() == server.files["big.zip"]
    assert server.ranges[-2:] == ["bytes=0-", "bytes=131072-"]


def test_a_dead_link_names_the_file_and_how_to_supply_it(server):
    with pytest.raises(UserError, match=r"dataset_v7w_telling\.zip.*404.*data\.root"):
        Visual7W(mirror=f"{server.url}/files/gone").questions()


def test_a_missing_or_cut_off_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"needs dataset_v7w_telling\.zip"):
        Visual7W().questions(tmp_path)
    archive = samples.write_visual7w(tmp_path) / "dataset_v7w_telling.zip"
    archive.write_bytes(archive.read_bytes()[:100])
    with pytest.raises(UserError, match="cut off"):
        Visual7W().questions(tmp_path)


def test_a_babi_story_holds_no_questions_and_task_1_is_not_task_10(tmp_path):
    row = Babi().questions(samples.write_babi(tmp_path), choices=False)[1]
    assert row["story"] == "Mary went to the garden. John went to the office."
    assert (row["question"], row["answers"]) == ("Where is John?", ["office"])


def test_easy_vqa_offers_all_of_its_answers():
    questions = EasyVQA().questions()
    assert Counter(questions.data["split"].to_pylist()) == {"train": 38575, "test": 9673}
    assert len(questions[0]["choices"]) == 13

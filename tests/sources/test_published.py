import json
import shutil
import tarfile
from collections import Counter

import pytest

from lightning_vqa.errors import UserError
from lightning_vqa.sources import AOKVQA, DAQUAR, VQA, VQARAD, Babi, EasyVQA, Visual7W, find_source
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


def test_visual7w_saved_again_by_another_tool_reads_the_same_or_names_what_it_lacks(tmp_path):
    source, root = Visual7W(), samples.write_visual7w(tmp_path)
    expected, records = source.table(root), list(source.records(root, *source.key_files()[0], "images"))
    for record, form in zip(records, (str, float), strict=False):
        for pair in record["qa_pairs"]:
            pair["qa_id"] = form(pair["qa_id"])
    (file := root / "dataset_v7w_telling.json").write_text(json.dumps({"images": records}))
    assert source.table(root) == expected
    del records[0]["qa_pairs"][0]["question"]
    file.write_text(json.dumps({"images": records}))
    with pytest.raises(UserError, match="has no 'question'"):
        source.table(root)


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


def test_a_busy_host_is_tried_again_after_longer_and_longer_pauses(tmp_path, server, monkeypatch):
    pauses = []
    monkeypatch.setattr("lightning_vqa.sources.download.time.sleep", pauses.append)
    server.files, server.next_statuses = {"a.zip": b"content"}, [503, 429, 503, 502]
    assert download(f"{server.url}/files/a.zip", tmp_path / "a.zip").read_bytes() == b"content"
    assert pauses == [1, 2, 4, 8]
    server.next_statuses = [503] * 6
    with pytest.raises(UserError, match=r"503.*Run again"):
        download(f"{server.url}/files/a.zip", tmp_path / "b.zip")


def write_daquar(folder):
    (folder / "nyu_depth_images").mkdir(parents=True)
    for photo in (3, 12):
        (folder / f"nyu_depth_images/image{photo}.png").write_bytes(samples.picture(photo))
    (folder / "qa.894.raw.train.txt").write_text("what is on the night_stand in the image3 ?\nalarm_clock,  book\n")
    (folder / "qa.894.raw.test.txt").write_text("how many chairs in this image12 are red ?\n2\n")
    return folder


def test_daquar_from_its_folder_its_archive_and_its_host(tmp_path, server):
    def read(source, root):
        rows = source.table(root, choices=False).to_pylist()
        images = dict(source.images(root).read([row["image"] for row in rows]))
        return [(row["split"], row["question"], row["answers"], images[row["image"]]) for row in rows]

    expected = [
        ("train", "what is on the night stand?", ["alarm clock, book"], samples.picture(3)),
        ("test", "how many chairs are red?", ["2"], samples.picture(12)),
    ]
    folder = write_daquar(tmp_path / "daquar")
    assert read(*find_source(folder)) == expected
    with tarfile.open(folder / "nyu_depth_images.tar", "w") as archive:
        archive.add(folder / "nyu_depth_images", "nyu_depth_images")
    shutil.rmtree(folder / "nyu_depth_images")
    assert read(*find_source(folder)) == expected
    server.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert read(DAQUAR(mirror=f"{server.url}/files"), None) == expected


def test_a_daquar_file_that_lost_a_line_is_named(tmp_path):
    (write_daquar(tmp_path) / "qa.894.raw.test.txt").write_text("what is in the image3 ?\n")
    with pytest.raises(UserError, match=r"raw\.test\.txt does not alternate"):
        DAQUAR().table(tmp_path, choices=False)


@pytest.mark.parametrize(("source", "write"), SETS)
def test_official_files_are_recognised(tmp_path, source, write):
    assert find_source(write(tmp_path / "files"))[0] == source()


def test_aokvqa_from_its_publishers_files(tmp_path):
    for photo, split in enumerate(("train", "val", "test"), 1):
        asked = {"split": split, "image_id": photo, "question_id": split, "question": "Color?", "choices": ["1", "0"]}
        labels = {} if split == "test" else {"correct_choice_idx": 1, "direct_answers": ["none"] * 10}
        (tmp_path / f"aokvqa_v1p0_{split}.json").write_text(json.dumps([asked | labels]))
        (tmp_path / f"{split}2017").mkdir()
        (tmp_path / f"{split}2017/{photo:012}.jpg").write_bytes(samples.picture(photo))
    assert find_source(tmp_path)[0] == AOKVQA()
    rows, images = contents(AOKVQA(), tmp_path)
    assert [(row["split"], row["answers"]) for row in rows] == [("train", ["0"]), ("val", ["0"]), ("test", None)]
    assert [images[row["image"]] for row in rows] == [samples.picture(photo) for photo in (1, 2, 3)]


def test_vqa_rad_from_its_publishers_files(tmp_path):
    rows = [
        {"qid": number, "phrase_type": phrasing, "image_name": "synpic1.jpg", "question": "How many?", "answer": 2}
        for number, phrasing in enumerate(["freeform", "para", "test_freeform", "test_para"])
    ]
    (tmp_path / "VQA_RAD Dataset Public.json").write_text(json.dumps(rows))
    (tmp_path / "VQA_RAD Image Folder").mkdir()
    (tmp_path / "VQA_RAD Image Folder/synpic1.jpg").write_bytes(b"scan")
    assert find_source(tmp_path)[0] == VQARAD()
    table = VQARAD().table(tmp_path, choices=False)
    assert table["split"].to_pylist() == ["train", "train", "test", "test"]
    assert [content for _, content in VQARAD().images(tmp_path).read([table["image"][0].as_py()])] == [b"scan"]

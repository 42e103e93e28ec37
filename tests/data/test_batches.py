from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa.data.groups import least_linked
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.questions import QuestionTable
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.data.sampling import Loader, TrainingLoader
from lightning_vqa.networks import MLP, SentenceLSTM
from lightning_vqa.sources import Table
from lightning_vqa.sources.base import SCHEMA
from lightning_vqa.training.module import VQAModule
from tests.support import samples

photo_lists = st.lists(st.integers(0, 9), min_size=1, max_size=80).map(np.array)


def data_of(photos):
    splits = {"train": np.arange(len(photos))}
    return SimpleNamespace(splits=splits, corpus=SimpleNamespace(photos=photos), same_photo=None)


def training(photos, batch_size):
    return TrainingLoader(data_of(photos), batch_size)


def held_out(photos, batch_size):
    return Loader(data_of(photos), "train", batch_size)


def batches(loader):
    return [rows.numbers.tolist() for rows in loader]


@given(st.lists(st.lists(st.integers(0, 99)), min_size=1), st.data())
def test_ragged_rows_come_back_as_they_went_in(lists, data):
    rows = data.draw(st.lists(st.integers(0, len(lists) - 1), min_size=1))
    padded = Ragged.from_lists(lists).padded(np.array(rows))
    assert [line[line >= 0].tolist() for line in padded] == [lists[row] for row in rows]


@given(st.lists(st.integers(0, 19)))
def test_a_column_is_read_across_chunks_in_the_order_asked(rows):
    table = pa.Table.from_pylist([{"id": str(row), "choices": ["a", str(row)]} for row in range(20)], SCHEMA)
    corpus = QuestionTable(pa.Table.from_batches(table.to_batches(3)))
    assert corpus.column("choices", np.array(rows, int)) == [["a", str(row)] for row in rows]


@given(photo_lists, st.integers(1, 64), st.sampled_from([training, held_out]))
def test_every_row_comes_once_in_batches_of_at_most_the_size(photos, batch_size, loader):
    found = batches(loader(photos, batch_size))
    assert sorted(row for batch in found for row in batch) == list(range(len(photos)))
    assert all(0 < len(batch) <= batch_size for batch in found)


def test_order_depends_on_seed_and_epoch_alone():
    def order(seed, epoch):
        torch.manual_seed(seed)
        (loader := training(np.arange(50), 8)).sampler.set_epoch(epoch)
        return batches(loader)

    assert [order(*key) == order(0, 0) for key in [(0, 0), (0, 1), (1, 0)]] == [True, False, False]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1))
def test_names_that_a_chain_of_links_joins_become_the_least_of_them(pairs):
    names, links = np.array(pairs).T
    joined = least_linked(names, 100 + links)
    expected = names
    for _ in pairs:
        expected = np.array([expected[(names == name) | (links == link)].min() for name, link in pairs])
    assert joined.tolist() == expected.tolist()


def test_two_negatives_are_sampled_evenly_and_padding_is_masked(tmp_path):
    rows = [{"question": f"q{row}", "choices": "w|x|y|z" if row else "w|x", "answer": "x"} for row in range(400)]
    data, module = VQAData(samples.write_csv(tmp_path / "t.csv", rows), text_encoder="train"), VQAModule(MLP("A"))
    module.build(data)
    batch = module.prepared(data).batcher.batch(np.arange(400), np.random.default_rng(0))
    assert batch.choices.offered.sum(1).tolist() == [2] + [3] * 399
    assert (batch.answer.index[:, 0] == 1).all()
    assert batch.answer.index[1:, 1:].flatten().bincount().tolist() == pytest.approx([266, 0, 266, 266], abs=30)


def test_an_lstm_reads_only_the_start_of_a_very_long_question(tmp_path):
    rows = [{"question": f"q{row} " + "a " * 4990, "answer": "x"} for row in range(30)]
    data, module = VQAData(samples.write_csv(tmp_path / "t.csv", rows)), VQAModule(SentenceLSTM("Q"))
    module.build(data)
    assert len(module.prepared(data).batcher.batch(np.arange(30)).question.words.data) == 30 * 128


def split_of_each(rows, root):
    data = VQAData(Table(), samples.write_csv(root / "t.csv", rows))
    return {rows[row]["id"]: name for name, own in data.splits.rows.items() for row in own}


def test_one_file_is_split_by_content_and_group_whatever_its_order(tmp_path):
    samples.write_images(tmp_path, range(120))
    for photo in range(60):
        (tmp_path / f"images/{photo + 60}.png").write_bytes(samples.picture(photo))
    rows = [{"id": p, "image": f"images/{p}.png", "question": "q", "answer": "a", "group": p // 2} for p in range(120)]
    splits = split_of_each(rows, tmp_path)
    assert set(splits.values()) == {"train", "val", "test"}
    assert all(splits[photo] == splits[photo + 60] == splits[photo ^ 1] for photo in range(60))
    assert split_of_each(rows[::-1], tmp_path) == splits


def test_a_tenth_is_held_out_and_stays_so_as_the_table_grows(tmp_path):
    rows = [{"id": row, "question": f"q{row}", "answer": "a"} for row in range(3000)]
    small, large = split_of_each(rows[:1000], tmp_path), split_of_each(rows, tmp_path)
    assert small.items() <= large.items()
    assert [list(large.values()).count(name) for name in ("val", "test")] == pytest.approx([270, 300], abs=45)


def test_training_on_most_of_val_moves_whole_photos(tables):
    data = VQAData(tables, train_on_val=0.7)
    rows, photos = data.splits.rows, data.corpus.photos
    assert len(rows["train"]) + len(rows["val"]) == 80
    assert 0 < len(rows["val"]) <= 8
    assert not set(photos[rows["train"]]) & set(photos[rows["val"]])

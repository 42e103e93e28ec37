import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa.data.catalogue import Catalogue
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.data.sampling import EvaluationLoader, TrainingLoader
from lightning_vqa.networks import MLP
from lightning_vqa.sources import Table
from lightning_vqa.sources.base import SCHEMA
from tests.support import samples

photo_lists = st.lists(st.integers(0, 9), min_size=1, max_size=80).map(np.array)


def batches(loader, photos, batch_size, ranks, **options):
    rows = np.arange(len(photos))
    return [
        list(loader(lambda rows, _: rows.tolist(), rows, photos, batch_size, rank, ranks, **options))
        for rank in range(ranks)
    ]


@given(st.lists(st.lists(st.integers(0, 99)), min_size=1), st.data())
def test_ragged_rows_come_back_as_they_went_in(lists, data):
    rows = data.draw(st.lists(st.integers(0, len(lists) - 1), min_size=1))
    padded = Ragged.from_lists(lists).padded(np.array(rows))
    assert [line[line >= 0].tolist() for line in padded] == [lists[row] for row in rows]


@given(st.lists(st.integers(0, 19)))
def test_a_column_is_read_across_chunks_in_the_order_asked(rows):
    table = pa.Table.from_pylist([{"id": str(row), "choices": ["a", str(row)]} for row in range(20)], SCHEMA)
    corpus = Corpus(pa.Table.from_batches(table.to_batches(3)))
    assert corpus.column("choices", np.array(rows, int)) == [["a", str(row)] for row in rows]


@given(photo_lists, st.integers(1, 64), st.integers(1, 3))
def test_ranks_train_on_every_row_in_the_one_process_batches(photos, batch_size, ranks):
    (alone,), shared = (
        batches(TrainingLoader, photos, batch_size, 1),
        batches(TrainingLoader, photos, batch_size, ranks),
    )
    assert {row for batch in alone for row in batch} == set(range(len(photos)))
    for whole, *parts in zip(alone, *shared, strict=True):
        assert all(parts)
        assert {row for part in parts for row in part} == set(whole)


@given(photo_lists, st.integers(1, 20), st.integers(1, 3))
def test_ranks_evaluate_exactly_the_one_process_batches(photos, batch_size, ranks):
    (alone,), shared = (
        batches(EvaluationLoader, photos, batch_size, 1),
        batches(EvaluationLoader, photos, batch_size, ranks),
    )
    assert len({len(own) for own in shared}) == 1
    assert {tuple(batch) for own in shared for batch in own} == set(map(tuple, alone))


def test_order_depends_on_seed_and_epoch_alone():
    orders = [
        batches(TrainingLoader, np.arange(50), 8, 1, seed=s, epoch=lambda e=e: e)
        for s, e in [(0, 0), (0, 0), (0, 1), (1, 0)]
    ]
    assert [order == orders[0] for order in orders] == [True, True, False, False]


def test_two_negatives_are_sampled_evenly_and_padding_is_masked(tmp_path):
    rows = [{"question": f"q{row}", "choices": "w|x|y|z" if row else "w|x", "answer": "x"} for row in range(400)]
    data, needs = VQAData(Table(), samples.write_csv(tmp_path / "t.csv", rows), text_encoder="train"), MLP("A").needs
    data.build(needs, torch.device("cpu"))
    batch = data.batcher.batch(np.arange(400), needs, np.random.default_rng(0))
    assert batch.choices.offered.sum(1).tolist() == [2] + [3] * 399
    assert (batch.answer.index[:, 0] == 1).all()
    assert batch.answer.index[1:, 1:].flatten().bincount().tolist() == pytest.approx([266, 0, 266, 266], abs=30)


def split_of_each(rows, root):
    catalogue = Catalogue(Table(), samples.write_csv(root / "t.csv", rows), choices=False)
    return {rows[row]["id"]: name for name, own in catalogue.splitter.split().rows.items() for row in own}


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
    catalogue = Catalogue(Table(), tables, choices=False)
    rows, photos = catalogue.splitter.split(train_on_val=0.7).rows, catalogue.photos()
    assert len(rows["train"]) + len(rows["val"]) == 80
    assert 0 < len(rows["val"]) <= 8
    assert not set(photos[rows["train"]]) & set(photos[rows["val"]])

import errno
import os
import shutil

import numpy as np
import pytest
import torch

from lightning_vqa.data.catalogue import Catalogue
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.features import store
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.sources import Table
from tests.support import samples
from tests.support.commands import PROJECT, fit, predictions_of, python
from tests.support.tiny_models import BACKBONE, BERT

CPU = torch.device("cpu")


def extract(root, spec=BACKBONE):
    catalogue = Catalogue(Table(), root, choices=False)
    encoder = ImageEncoder(EncoderSpec.parse(spec).pinned(), CPU)
    return catalogue.encode(encoder, np.arange(len(catalogue.corpus)), False)["pooled"].of(catalogue.corpus.image)


@pytest.fixture
def root(tmp_path):
    return samples.write_tables(tmp_path / "data")


def test_only_what_changed_is_encoded_again(tmp_path, root, encoded_images, monkeypatch):
    first = extract(root)
    assert len(encoded_images) == 48
    monkeypatch.setenv("LIGHTNING_VQA_CACHE", shutil.move(tmp_path / "cache", str(tmp_path / "moved")))
    assert np.array_equal(extract(shutil.copytree(root, tmp_path / "copy")), first)
    assert len(encoded_images) == 48
    (root / "images/3.png").write_bytes(samples.picture(100))
    assert (extract(root) != first).any(1).sum() == 2
    assert len(encoded_images) == 49
    extract(root, f"{BACKBONE},size=24")
    assert len(encoded_images) == 97


def test_a_warm_start_reads_no_image(root, monkeypatch):
    first = extract(root)
    monkeypatch.delattr("lightning_vqa.sources.images.FileImages.read")
    monkeypatch.setattr("lightning_vqa.sources.images.Images.read", None)
    assert np.array_equal(extract(root), first)


@pytest.mark.parametrize(
    "pattern", ["features/timm*/rows*", "features/timm*/keys", "features/manifest/*s*", "tables/*.arrow"]
)
def test_a_cut_off_cache_file_is_rebuilt(tmp_path, root, pattern):
    first = extract(root)
    for path in [next((tmp_path / "cache").glob(pattern))]:
        os.truncate(path, path.stat().st_size // 2 + 3)
    np.testing.assert_allclose(extract(root), first, rtol=2e-3)


def test_after_a_full_disk_the_rerun_ends_with_the_same_features(tmp_path, root, monkeypatch):
    write = store._write_at

    def write_half(path, offset, content):
        write(path, offset, content[: len(content) // 2 + 1])
        if content:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(SystemExit, match=r"No space left.*run the command again"):
        full.setattr(store, "_write_at", write_half)
        fit("lstm", root, tmp_path / "run")
    resumed = extract(root)
    monkeypatch.setenv("LIGHTNING_VQA_CACHE", str(tmp_path / "other"))
    assert np.array_equal(resumed, extract(root))


def test_killed_and_concurrent_extractions_give_the_same_features(tmp_path):
    samples.write_images(tmp_path / "data", range(1500))
    samples.write_csv(tmp_path / "data/table.csv", samples.table_rows(range(1500)))
    output = python(PROJECT / "tests/support/interrupt_extraction.py", tmp_path, BACKBONE)
    unbroken, killed, shared = (np.load(tmp_path / f"{name}.npy") for name in ("unbroken", "killed", "shared"))
    assert "10 kills" in output
    assert np.array_equal(killed, unbroken)
    assert np.array_equal(shared, unbroken)
    shares = [int(path.read_text()) for path in tmp_path.glob("shared-*.count")]
    assert sum(shares) == 1500
    assert sum(share > 0 for share in shares) > 1


def test_bad_images_are_named_together_and_finished_work_is_kept(tmp_path, root, encoded_images):
    (root / "images/0.png").unlink()
    (root / "images/1.png").write_bytes(b"")
    (root / "images/40.png").write_bytes(samples.picture(40)[:300])
    with pytest.raises(UserError, match=r"(?s)3 of 48.*0\.png.*missing.*skip_bad_images") as error:
        extract(root)
    assert "images/1.png: the file is empty" in str(error.value)
    assert "images/40.png: the file is cut off" in str(error.value)
    metrics = fit(
        "bilinear", root, tmp_path / "run", "--data.skip_bad_images", "true", "--model.learning_rate", 0.05, epochs=8
    )
    assert len(encoded_images) == 45
    assert (metrics["test/questions"], metrics["test/bad_image_questions"], metrics["test/accuracy"]) == (
        16,
        2,
        14 / 16,
    )
    assert [row["prediction"] for row in predictions_of(tmp_path / "run")[:3]] == ["", "", "green"]


def test_each_distinct_text_is_encoded_once(monkeypatch):
    seen, encode, spec = [], SentenceEncoder.encode, EncoderSpec(BERT).pinned()
    monkeypatch.setattr(SentenceEncoder, "encode", lambda self, texts: seen.extend(texts) or encode(self, texts))
    first, second = encode_texts(spec, ["a", "bb"], CPU), encode_texts(spec, ["ccc", "a"], CPU)
    assert seen == ["a", "bb", "ccc"]
    assert np.array_equal(first.of(0), second.of(1))

import errno
import io
import itertools
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features import sharing, store
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.features.images import encode_images, survey_images
from lightning_vqa.sources.images import FolderImages
from tests.support import pictures, samples
from tests.support.commands import PROJECT, python
from tests.support.pictures import scan
from tests.support.tiny_models import BACKBONE, BERT

CPU = torch.device("cpu")
NAMES = [f"{photo}.png" for photo in range(48)]


def encode(root, spec=BACKBONE, names=NAMES):
    return encode_images(FolderImages(root), names, EncoderSpec.parse(str(spec)).pinned(), CPU)


def extract(root, spec=BACKBONE, names=NAMES):
    return encode(root, spec, names).features["pooled"].of(np.arange(len(names)))


@pytest.fixture
def root(tmp_path):
    samples.write_images(tmp_path, range(48))
    return tmp_path / "images"


def test_only_what_changed_is_encoded_again(tmp_path, root, encoded_images, monkeypatch):
    first = extract(root)
    assert len(encoded_images) == 48
    copied = shutil.copytree(tmp_path / "cache", tmp_path / "copied", copy_function=shutil.copyfile)
    monkeypatch.setenv("LIGHTNING_VQA_CACHE", str(copied))
    assert np.array_equal(extract(shutil.copytree(root, tmp_path / "copy")), first)
    assert len(encoded_images) == 48
    (root / "3.png").write_bytes(samples.picture(100))
    assert np.flatnonzero((extract(root) != first).any(1)).tolist() == [3]
    assert len(encoded_images) == 49
    extract(root, f"{BACKBONE},size=24")
    assert len(encoded_images) == 97


def test_a_change_that_keeps_the_size_and_time_is_noticed(root):
    (path := root / "0.png").write_bytes(samples.picture(0, "BMP"))
    first, before = extract(root), path.stat()
    path.write_bytes(samples.picture(1, "BMP"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    np.testing.assert_allclose(extract(root)[0], first[1], rtol=2e-2)


def test_each_image_is_decoded_once_and_a_warm_start_reads_none(root, monkeypatch):
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: opened.append(file) or open_image(file))
    first = encode(root)
    assert len(opened) == 48
    monkeypatch.setattr(FolderImages, "read", None)
    monkeypatch.setattr(ImageEncoder, "backbone", None)
    assert survey_images(FolderImages(root), NAMES).digests == first.survey.digests
    assert np.array_equal(extract(root), first.features["pooled"].of(np.arange(48)))


@pytest.mark.parametrize("spec", [BACKBONE, f"{BACKBONE},size=224"])
def test_a_large_rotated_jpeg_is_treated_as_it_is_alone(tmp_path, root, monkeypatch, spec):
    (exif := Image.Exif())[0x0112] = 6
    (root / "0.png").write_bytes(content := pictures.saved(pictures.photo(0, (1300, 1000)), exif=exif))
    encoded = encode(root, spec, NAMES[:1])
    encoder = ImageEncoder(encoded.spec, CPU)
    assert np.array_equal(encoded.features["pooled"].rows, encoder.encode([encoder.prepare(content)])["pooled"])
    monkeypatch.setenv("LIGHTNING_VQA_CACHE", str(tmp_path / "other"))
    assert np.array_equal(survey_images(FolderImages(root), NAMES[:1]).signatures, encoded.survey.signatures)


def zero_the_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3 + 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3 - 3)
    path.write_bytes(content)


def cut_off(path):
    os.truncate(path, path.stat().st_size // 2 + 3)


@pytest.mark.parametrize("damage", [zero_the_middle, cut_off])
def test_any_damaged_file_is_mended(tmp_path, root, encoded_images, damage):
    first = encode(root)
    features = extract(root)
    paths = [path for path in tmp_path.glob("cache/features/*/*") if path.name != "lock"]
    assert len(paths) == 6
    for path in paths:
        encoded_images.clear()
        damage(path)
        np.testing.assert_allclose(extract(root), features, rtol=2e-2)
        survey = survey_images(FolderImages(root), NAMES)
        assert survey.digests == first.survey.digests
        assert np.array_equal(survey.signatures, first.survey.signatures)
        assert len(encoded_images) <= 25


@pytest.mark.parametrize("damaged", [False, True])
def test_a_cache_from_the_release_is_adopted_but_for_its_zeros(tmp_path, root, encoded_images, damaged):
    first = extract(root)
    shutil.rmtree(tmp_path / "cache/features/surveys")
    next(tmp_path.glob("cache/features/timm*/sums")).unlink()
    if damaged:
        zero_the_middle(next(tmp_path.glob("cache/features/timm*/rows*")))
    np.testing.assert_allclose(extract(root), first, rtol=2e-2)
    assert len(encoded_images) - 48 in (range(8, 12) if damaged else [0])


def test_after_a_full_disk_the_rerun_ends_with_the_same_features(tmp_path, root, monkeypatch):
    write = store._write_at

    def write_half(path, offset, content, **_):
        write(path, offset, content[: len(content) // 2 + 1])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(OSError, match="No space"):
        full.setattr(store, "_write_at", write_half)
        extract(root)
    resumed = extract(root)
    monkeypatch.setenv("LIGHTNING_VQA_CACHE", str(tmp_path / "other"))
    assert np.array_equal(resumed, extract(root))


def test_killed_and_concurrent_extractions_give_the_same_features(tmp_path):
    samples.write_images(tmp_path, range(1500))
    output = python(PROJECT / "tests/support/interrupt_extraction.py", tmp_path, BACKBONE)
    unbroken, killed, shared = (np.load(tmp_path / f"{name}.npy") for name in ("unbroken", "killed", "shared"))
    assert "10 kills" in output
    assert np.array_equal(killed, unbroken)
    assert np.array_equal(shared, unbroken)
    shares = [int(path.read_text()) for path in tmp_path.glob("shared-*.count")]
    assert sum(shares) == 1500
    assert sum(share > 0 for share in shares) > 1


def test_bad_images_have_problems_and_no_features_at_every_start(root):
    (root / "0.png").unlink()
    (root / "1.png").write_bytes(b"")
    for _ in range(2):
        encoded = encode(root)
        assert encoded.problems == {"0.png": "it is missing", "1.png": "the file is empty"}
        assert encoded.features["pooled"].present[:3].tolist() == [False, False, True]
        assert encoded.survey.signatures[:3].any(1).tolist() == [False, False, True]
        assert [key is None for key in encoded.survey.digests[:3]] == [True, False, False]


def centre(spec, image):
    return ImageEncoder(spec, CPU).prepare(image)[0, 16, 16, 0]


def test_scans_share_one_scale_which_the_spec_keeps(root, encoded_images):
    assert not encode(root).spec.scale
    encoded_images.clear()
    for name, peak in {"0.png": 1023, "1.png": 1024}.items():
        (root / name).write_bytes(scan(peak))
    spec = EncoderSpec.parse(str(encode(root).spec))
    assert [views[0, 16, 16, 0] for views in encoded_images] == [100, 100]  # And no photo was encoded again.
    assert centre(spec, scan(60000)) == centre(spec, Image.open(io.BytesIO(scan(900)))) == 100

    (root / "2.png").write_bytes(scan(4000))
    assert encode(root, spec).spec == spec
    assert encode(root).spec.scale == "0:4095"
    assert [views[0, 16, 16, 0] for views in encoded_images[2:]] == [100, 50, 50, 50]


def test_a_released_model_scales_each_scan_as_it_did_and_lends_its_features_to_no_other(tmp_path, root, encoded_images):
    for name, peak in {"0.png": 1023, "1.png": 1024}.items():
        (root / name).write_bytes(scan(peak))
    spec = encode(root, f"{BACKBONE},legacy", NAMES[:2]).spec
    assert [centre(spec, scan(peak)) for peak in (1023, 1024)] == [199, 50]
    shutil.rmtree(tmp_path / "cache/features/surveys")
    encode(root, replace(spec, legacy=False), NAMES[:2])
    assert [views[0, 16, 16, 0] for views in encoded_images] == [199, 50, 100, 100]


def test_each_distinct_text_is_encoded_once(monkeypatch):
    seen, encode, spec = [], SentenceEncoder.encode, EncoderSpec(BERT).pinned()
    monkeypatch.setattr(SentenceEncoder, "encode", lambda self, texts: seen.extend(texts) or encode(self, texts))
    first, second = encode_texts(spec, ["bb", "a", "bb"], CPU), encode_texts(spec, ["ccc", "a"], CPU)
    assert seen == ["a", "bb", "ccc"]
    assert np.array_equal(first.of(1), second.of(1))


def test_the_bar_moves_with_each_batch_of_texts(monkeypatch):
    steps = []
    monkeypatch.setattr(sharing.Progress, "update", lambda _, count: steps.append(count))
    encode_texts(EncoderSpec(BERT).pinned(), list(map(str, range(100))), CPU)
    assert (sum(steps), max(steps)) == (100, 32)


@pytest.mark.parametrize(("seconds_a_batch", "said"), [(0.1, []), (1, ["30 seconds"]), (60, ["29 minutes"])])
def test_a_long_job_says_once_how_long_it_will_take(monkeypatch, seconds_a_batch, said):
    messages, clock = [], itertools.count(1000, seconds_a_batch)
    monkeypatch.setattr(sharing, "monotonic", lambda: next(clock))
    monkeypatch.setattr(sharing.log, "info", messages.append)
    encode_texts(EncoderSpec(BERT).pinned(), list(map(str, range(31 * 32))), CPU)
    assert [re.search(r"^Encoding 992 texts .* about (\d+ \w+),", message)[1] for message in messages] == said

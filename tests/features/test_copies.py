from pathlib import Path

import easy_vqa
import numpy as np
import pytest
from PIL import Image

from lightning_vqa.encoders.pictures import decode
from lightning_vqa.features.copies import SIGNATURE_WIDTH, cluster_copies, signature
from tests.support import pictures, samples


def cluster(images):
    return cluster_copies(np.stack([signature(decode(image)) for image in images]))


@pytest.mark.parametrize("draw", [pictures.photo, pictures.blur, pictures.chest])
def test_copies_cluster_with_their_own_picture_and_no_other(draw):
    originals = [draw(number) for number in range(100)]
    numbers = cluster(image for picture in originals for image in (picture, *pictures.copies(picture))).reshape(100, -1)
    assert (numbers == numbers[:, :1]).all()
    assert len(set(numbers[:, 0])) == 100


def test_plain_pictures_stay_distinct():
    shapes = sorted((Path(easy_vqa.__file__).parent / "data/test/images").iterdir())
    assert len(set(cluster(path.read_bytes() for path in shapes))) > 0.99 * len(shapes)
    assert len(set(cluster(map(samples.picture, range(400))))) == 400
    assert len(set(cluster(Image.new("RGB", (8, 8), colour) for colour in ("black", "white", "red", "blue")))) == 4


def test_faint_deep_scans_stay_distinct_and_match_their_copies():
    scans = [Image.fromarray(np.asarray(pictures.chest(number)) * np.uint16(4) + 32768) for number in range(50)]
    numbers = cluster([*scans, *(scan.convert("I").resize((90, 90)) for scan in scans)])
    assert len(set(numbers)) == 50
    assert np.array_equal(numbers[:50], numbers[50:])


def test_many_copies_in_two_sizes_are_one_cluster():
    sizes = [pictures.photo(0), pictures.photo(0).resize((50, 40))]
    assert len(set(cluster(pictures.saved(size, quality=quality) for size in sizes for quality in range(80, 100)))) == 1


def test_images_that_cannot_be_decoded_are_copies_of_nothing():
    signatures = np.zeros((4, SIGNATURE_WIDTH), np.uint8)
    assert len(set(cluster_copies(signatures))) == 4
    signatures[[1, 3]] = signature(Image.new("RGB", (8, 8)))
    numbers = cluster_copies(signatures)
    assert (len(set(numbers)), numbers[1]) == (3, numbers[3])
    assert not len(cluster_copies(signatures[:0]))


def test_signatures_stay_as_run_folders_hold_them():
    stored = np.frombuffer(bytes.fromhex((Path(__file__).parent / "signature.txt").read_text()), np.uint8)
    assert len(set(cluster_copies(np.stack([stored, signature(pictures.photo(0))])))) == 1

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.encoders.scans import Scale
from lightning_vqa.errors import UserError
from tests.support import samples
from tests.support.pictures import saved


@pytest.mark.parametrize(
    ("content", "seen"),
    [
        (saved(Image.new("L", (4, 4), 100), "PNG"), (100, 100, 100)),
        (saved(Image.new("RGB", (4, 4), "red").convert("P"), "GIF"), (255, 0, 0)),
        (saved(Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG"), (255, 255, 255)),
        (saved(Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
    ],
    ids=["grey", "palette", "transparent", "cmyk"],
)
def test_each_mode_gives_the_colour_that_a_person_sees(content, seen):
    assert open_picture(content).getpixel((0, 0)) == pytest.approx(seen, abs=2)


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_deep_grey_keeps_its_contrast(bits):
    ramp = Image.fromarray(np.array([[0, 2 ** (bits - 1), 2**bits - 1]], np.uint16))
    assert np.asarray(open_picture(saved(ramp, "PNG")))[0, :, 0].tolist() == [0, 128, 255]


def test_a_rotated_phone_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    content = saved(Image.new("RGB", (40, 20)), "JPEG", exif=exif)
    assert open_picture(content).size == open_picture(Image.open(io.BytesIO(content))).size == (20, 40)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (samples.picture(0, "JPEG")[:-80], "cut off"),
        (samples.picture(0)[:500], "cut off"),
        (bytes(128) + b"DICM" + bytes(64), "DICOM.*convert"),
        (b"P5 11000 11000 255 ", "limit"),
        (b"P5 90000 90000 255 ", "limit"),
    ],
    ids=["empty", "jpeg", "png", "dicom", "large", "huge"],
)
def test_a_bad_image_says_what_is_wrong(content, message):
    with pytest.raises(UserError, match=message):
        open_picture(content)


@pytest.mark.parametrize(
    ("extremes", "scale"),
    [
        ([(0, 1023), (5, 1024)], "0:2047"),
        ([(0, 4095)] * 200 + [(0, 65535)], "0:4095"),
        ([(-1000, 3000), (-900, 400)], "-1023:4095"),
        ([(0.1, 0.9)], "0:1"),
        ([(0, 0)], "0:1"),
    ],
    ids=["a bit more", "one hot pixel", "hounsfield", "float", "black"],
)
def test_the_scale_of_a_data_set(extremes, scale):
    assert str(Scale.covering(np.array(extremes))) == scale


@given(st.lists(st.floats(-1e9, 1e9).map(lambda value: round(value, 4)), min_size=2, max_size=20))
def test_a_small_data_sets_scale_clips_nothing_and_survives_saving(values):
    scale = Scale.covering(np.sort(np.column_stack([values, values[::-1]])))
    assert scale.black <= min(values) <= max(values) <= scale.white
    assert Scale.parse(str(scale)) == pytest.approx(scale)

"""Scans: grey images of more than 8 bits, whose values need a scale before a network can see them."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

_USUAL_DEPTHS = (8, 10, 12, 14, 16)
_COVERED = 0.99  # Of the scans, so that a few with burnt-in labels or hot pixels do not darken all the others.


class Scale(NamedTuple):
    """The values that become black and white. Those beyond them are clipped."""

    black: float
    white: float

    @classmethod
    def parse(cls, text: str) -> "Scale":
        """From `BLACK:WHITE`. Raises `ValueError` for anything else."""
        black, white = map(float, text.split(":"))
        if not -math.inf < black < white < math.inf:
            raise ValueError(text)
        return cls(black, white)

    @classmethod
    def covering(cls, extremes: np.ndarray) -> "Scale":
        """One scale for scans with these [scans, 2] least and greatest values.

        Its ends are rounded outwards to a whole number of bits, so it seldom changes as a data set grows.
        """
        low = float(np.quantile(extremes[:, 0], 1 - _COVERED, method="lower"))
        high = float(np.quantile(extremes[:, 1], _COVERED, method="higher"))
        return cls(-_whole_bits(-low) if low < 0 else 0, _whole_bits(high) if high > 0 else 1)

    @classmethod
    def own(cls, scan: Image.Image) -> "Scale":
        """The scale of a scan with no data set: the bit depth that it uses, or a float image's peak."""
        low, high = extremes_of(scan)
        black = min(low, 0)
        span = high - black
        if scan.mode != "F":
            span = next((2**bits - 1 for bits in _USUAL_DEPTHS if span < 2**bits), span)
        return cls(black, black + (span or 1))

    def __str__(self) -> str:
        return f"{self.black:.10g}:{self.white:.10g}"

    def levels(self, scan: Image.Image) -> np.ndarray:
        """The scan's values, from 0 to 255 and unrounded."""
        return (_values(scan).clip(self.black, self.white) - self.black) * (255 / (self.white - self.black))


def is_scan(picture: Image.Image) -> bool:
    """Whether the picture holds 16-bit, 32-bit or float values."""
    return picture.mode.startswith(("I", "F"))


def extremes_of(scan: Image.Image) -> tuple[float, float]:
    """The least and the greatest value."""
    values = _values(scan)
    return float(values.min()), float(values.max())


def to_eight_bits(scan: Image.Image, scale: Scale | None = None) -> Image.Image:
    """The scan as a grey picture, on `scale` or else on its own."""
    return Image.fromarray((scale or Scale.own(scan)).levels(scan).round().astype(np.uint8))


def _values(scan: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(scan, dtype=np.float32), posinf=0, neginf=0)


def _whole_bits(value: float) -> float:
    """The next of 1, 3, 7 ... 4095 and so on, or for a fraction the next of 1/2, 1/4 and so on."""
    return 2 ** math.ceil(value).bit_length() - 1 if value > 1 else 2.0 ** math.ceil(math.log2(value))

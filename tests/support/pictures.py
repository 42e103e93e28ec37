"""Drawn stand-ins for photos and X-rays, and copies of them."""

import io

import numpy as np
from PIL import Image


def saved(picture, format="JPEG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def photo(number, size=(160, 120)):
    """Blotches of colour at several scales. Unlike `samples.picture`'s noise, they survive JPEG and resizing."""
    rng = np.random.default_rng(number)
    layers = [Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).resize(size) for side in (3, 8, 24)]
    return Image.fromarray(np.mean(layers, 0).astype(np.uint8))


def blur(number):
    """Soft colours with no detail at all, like a sky."""
    return Image.fromarray(np.random.default_rng(number).integers(0, 256, (4, 4, 3), np.uint8)).resize((128, 128))


def scan(peak):
    """A 16-bit file that is 800 all over, but for one pixel near the top."""
    values = np.full((32, 32), 800, np.uint16)
    values.flat[3 * peak % 320] = peak
    return saved(Image.fromarray(values), "PNG")


def copies(picture):
    """The files of the picture resaved, halved and stretched."""
    half = picture.resize((picture.width // 2, picture.height // 2))
    return [saved(picture, quality=50), saved(half), saved(picture.resize((224, 224)))]


def chest(patient, side=128):
    """All share one layout. They differ by about 3% in pose and build, and in their ribs, markings and grain."""
    rng = np.random.default_rng(patient)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    x, y = (axis * rng.normal(1, 0.03) + rng.normal(0, 0.03) for axis in (x, y))

    def organ(*shape):
        left, top, width, height = np.array(shape) * rng.normal(1, 0.03, 4)
        return (1 - np.tanh(6 * (np.hypot((x - left) / width, (y - top) / height) - 1))) / 2

    lungs = organ(-0.38, -0.05, 0.28, 0.6) + organ(0.38, -0.05, 0.28, 0.6)
    ribs = np.sin(rng.normal(24, 1) * (y - 0.5 * x**2) + rng.uniform(0, 6.3))
    markings = np.asarray(Image.fromarray(rng.standard_normal((24, 24), np.float32)).resize((side, side)))
    levels = 20 + 170 * organ(0, 0.1, 0.9, 1.3) + 40 * organ(0.12, 0.25, 0.25, 0.25)
    levels += lungs * (-110 + 12 * ribs + 5 * markings) + rng.normal(0, 2, x.shape)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))

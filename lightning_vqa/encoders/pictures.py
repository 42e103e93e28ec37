"""Decoding any image file to the RGB picture that a person sees."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from lightning_vqa.errors import UserError

MAX_PIXELS = 120_000_000
_TOO_LARGE = f"it is over the limit of {MAX_PIXELS:,} pixels; scale it down"
_SIGNATURES = {b"DICM": "DICOM", b"ftyphei": "HEIC", b"ftypmif1": "HEIF", b"%PDF": "PDF", b"<svg": "SVG"}


def open_picture(image: bytes | Image.Image, smallest_side: int | None = None) -> Image.Image:
    """Decode and orient an image. A large JPEG is decoded at reduced size, but no less than `smallest_side`."""
    try:
        picture = Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image
        if picture.width * picture.height > MAX_PIXELS:
            raise UserError(_TOO_LARGE)
        if smallest_side and isinstance(image, bytes):
            picture.draft(None, (smallest_side, smallest_side))
        return _to_rgb(ImageOps.exif_transpose(picture))
    except Image.DecompressionBombError as error:
        raise UserError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        assert isinstance(image, bytes)
        raise UserError(_why_unreadable(image)) from error
    except UserError:
        raise
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise UserError(f"the file is cut off or damaged ({error})") from error


def read_image_file(path: str | Path) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the image {path}: {error.strerror}.") from error


def _why_unreadable(content: bytes) -> str:
    if not content:
        return "the file is empty"
    kind = next((name for mark, name in _SIGNATURES.items() if mark in content[:256]), "not a known image format")
    return f"it is {kind}, which Pillow does not read; convert it to PNG or JPEG"


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(picture)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def _to_eight_bits(picture: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
    values = values - min(values.min(), 0)
    peak = float(values.max())
    if picture.mode != "F":
        # Scanners put 10 to 14 bits in 16-bit files. Scaling by depth, not by peak, keeps scans comparable.
        peak = next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits), peak)
    return Image.fromarray((values * (255 / (peak or 1))).round().astype(np.uint8))

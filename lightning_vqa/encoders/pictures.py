"""Decoding any image file to the RGB picture that a person sees."""

import io
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from lightning_vqa.encoders.scans import Scale, is_scan, to_eight_bits
from lightning_vqa.errors import UserError

MAX_PIXELS = 120_000_000
_TOO_LARGE = f"it is over the limit of {MAX_PIXELS:,} pixels; scale it down"
_SIGNATURES = {b"DICM": "DICOM", b"ftyphei": "HEIC", b"ftypmif1": "HEIF", b"%PDF": "PDF", b"<svg": "SVG"}


def open_picture(
    image: bytes | Image.Image, smallest_side: int | None = None, scale: Scale | None = None
) -> Image.Image:
    """An image as upright RGB on white. A scan is put on `scale`, or else on one of its own."""
    picture = decode(image, smallest_side)
    return to_eight_bits(picture, scale).convert("RGB") if is_scan(picture) else picture


def decode(image: bytes | Image.Image, smallest_side: int | None = None) -> Image.Image:
    """An image as upright RGB on white, or a scan with its values as they are.

    A large JPEG is decoded at reduced size, but no less than `smallest_side`.
    """
    try:
        picture = Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image
        if picture.width * picture.height > MAX_PIXELS:
            raise UserError(_TOO_LARGE)
        if smallest_side and isinstance(image, bytes):
            picture.draft(None, (smallest_side, smallest_side))
        picture = ImageOps.exif_transpose(picture)
        return picture if is_scan(picture) else _to_rgb(picture)
    except Image.DecompressionBombError as error:
        raise UserError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        assert isinstance(image, bytes)
        raise UserError(_why_unreadable(image)) from error
    except UserError:
        raise
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise UserError(f"the file is cut off or damaged ({error})") from error


def is_jpeg(content: bytes) -> bool:
    """Whether the file is of the one kind whose decoding depends on `smallest_side`."""
    return content.startswith(b"\xff\xd8")


def read_image_file(path: str | Path) -> bytes:
    """The bytes of an image that a user names."""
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
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")

"""Cells that hold an image, or its path."""

import base64
import binascii
import io
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from typing import Any

from PIL import Image, ImageOps

from lightning_vqa.errors import UserError
from lightning_vqa.tables.lists import quoted_list
from lightning_vqa.tables.names import a_few, is_named
from lightning_vqa.tables.sheets import Sheet, as_text

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".ppm", ".pgm")
# A data URL, or how JPEG, PNG, GIF, WebP, BMP and TIFF files begin in base64.
_BASE64 = re.compile(r"data:image/[\w.+-]+;base64,|(?=(?:/9j/|iVBORw0KGgo|R0lGOD|UklGR|Qk|SUkq|TU0A)[\w+/]{60})")


def images_in(cell: Any) -> list[Any]:
    """Each image or path in a cell, which may hold none, one, or a list."""
    if isinstance(cell, str):
        cell = cell.strip()
        if cell.startswith("["):
            cell = [] if cell == "[]" else quoted_list(cell) or cell
    items = cell if isinstance(cell, list) else [cell]
    return [item for item in items if item is not None and item != "" and item == item]


def is_image(cell: Any) -> bool:
    """Whether a cell holds the image itself: bytes, base64, a PIL image, or the `datasets` form."""
    first = next(iter(images_in(cell)), None)
    if isinstance(first, str):
        return bool(_BASE64.match(first))
    return isinstance(first, bytes | Image.Image) or (isinstance(first, dict) and bool(first.get("bytes")))


def with_base64_columns(sheet: Sheet) -> Sheet:
    """The sheet, with any columns of base64 counted among those that hold images."""
    found = [column for column in sheet.columns if any(map(is_image, sheet.sampled(column)))]
    return replace(sheet, image_columns={*sheet.image_columns, *found}) if found else sheet


def image_path(image: Any) -> str:
    """The path that a cell gives, as text or in a field of an object."""
    if isinstance(image, dict):
        if not (keys := [key for key in image if is_named(key, "image") and image[key]]):
            raise UserError(f"the image is an object with no path among its fields {a_few(image)}")
        image = image[keys[0]]
    if isinstance(image, bytes | Image.Image):
        raise UserError("earlier rows name their images by path, but this holds the image itself")
    return as_text(image).replace("\\", "/")


def image_bytes(image: Any) -> bytes | None:
    """An image from a cell as a file's bytes, or None if they cannot be had."""
    if isinstance(image, Image.Image):
        return _saved(image)
    with suppress(OSError, KeyError, zipfile.BadZipFile, binascii.Error):
        if isinstance(image, dict) and image.get("bytes") is None and image.get("path"):
            from datasets.utils.file_utils import xopen

            with xopen(image["path"], "rb") as file:
                return file.read()
        content = image.get("bytes") if isinstance(image, dict) else image
        if not isinstance(content, str):
            return content
        return base64.b64decode(content.rpartition(",")[2].encode() + b"==")  # Padding is often left off.
    return None


def _saved(picture: Image.Image) -> bytes:
    # Uncompressed TIFF is quick and holds every bit depth, but not a palette's transparency.
    picture = ImageOps.exif_transpose(picture)
    if "transparency" in picture.info or picture.mode in ("YCbCr", "HSV"):
        picture = picture.convert("RGBA")
    picture.save(file := io.BytesIO(), "TIFF", compression="raw")
    return file.getvalue()

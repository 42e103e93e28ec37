"""Copies of photos that are small enough to go inside a page."""

import base64
import io
from contextlib import suppress

from tqdm.auto import tqdm

from lightning_vqa.analysis.report.origin import Origin
from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.errors import UserError
from lightning_vqa.messages import log

PHOTOS = 400
MOST_BYTES = 12_000
_SIDES = (400, 280, 200, 120)  # At the last, even pure noise is within `MOST_BYTES`.


def make_thumbnails(origin: Origin, names: list[str]) -> dict[str, str]:
    """Those of the named images that can be read, as WebP in base64."""
    found, reason = {}, "They are missing or damaged."
    try:
        contents = origin.images().read(names) if names else ()
        for name, content in tqdm(contents, "Reading photos", len(names), delay=2, leave=False):
            with suppress(UserError):
                found[name] = base64.b64encode(_shrunk(content or b"")).decode()
    except (UserError, OSError) as error:
        reason = str(error)
    if lacking := len(names) - len(found):
        log.warning(
            f"{lacking:,} of the {len(names):,} photos for the report could not be read. {reason} "
            "If the data is somewhere else, name it after the folder."
        )
    return found


def _shrunk(content: bytes) -> bytes:
    picture = open_picture(content, _SIDES[0])
    for side in _SIDES:
        picture.thumbnail((side, side))
        picture.save(file := io.BytesIO(), "WEBP", quality=60, method=0)
        if file.tell() <= MOST_BYTES:
            break
    return file.getvalue()

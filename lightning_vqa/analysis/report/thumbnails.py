"""Copies of photos that are small enough to go inside a page."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor

from tqdm.auto import tqdm

from lightning_vqa.analysis.report.origin import Origin
from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.errors import UserError
from lightning_vqa.messages import log

PHOTOS = 400
MOST_BYTES = 12_000
_THREADS = 4
# Sides and qualities, tried in turn. At the last, even pure noise is within `MOST_BYTES`.
_ATTEMPTS = (400, 45), (280, 45), (200, 45), (120, 45)
_TINY, _FINE = 128, 90  # A tiny picture is shown enlarged, so it is first tried at a higher quality.


def make_thumbnails(origin: Origin, names: list[str]) -> dict[str, str]:
    """Those of the named images that can be read, as WebP in base64."""
    found: dict[str, str] = {}
    reason = "They are missing or damaged."
    try:
        contents = origin.images().read(names) if names else ()
        with ThreadPoolExecutor(_THREADS) as pool:
            for part in chunks(tqdm(contents, "Reading photos", len(names), delay=2, leave=False), 2 * _THREADS):
                made = pool.map(_thumbnail, (content or b"" for _, content in part))
                found |= {name: thumbnail for (name, _), thumbnail in zip(part, made, strict=True) if thumbnail}
    except (UserError, OSError) as error:
        reason = str(error)
    if lacking := len(names) - len(found):
        log.warning(
            f"{lacking:,} of the {len(names):,} photos for the report could not be read. {reason} "
            "If the data is somewhere else, name it after the folder."
        )
    return found


def _thumbnail(content: bytes) -> str | None:
    try:
        picture = open_picture(content, _ATTEMPTS[0][0])
    except UserError:
        return None
    for side, quality in [(_TINY, _FINE), *_ATTEMPTS] if max(picture.size) <= _TINY else _ATTEMPTS:
        picture.thumbnail((side, side))
        picture.save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
        if file.tell() <= MOST_BYTES:
            break
    return base64.b64encode(file.getvalue()).decode()

"""Finding the images that are copies of one photo, resaved or resized.

A signature is a thumbnail. Two images are copies if their thumbnails agree in tone, in colour and in fine detail.
Detail is what tells apart X-rays, or shapes on a plain ground, which a 64-bit perceptual hash confuses.
"""

import numpy as np
from PIL import Image
from scipy import fft, sparse, spatial

from lightning_vqa.chunking import even_parts
from lightning_vqa.encoders.scans import Scale, is_scan

_SIDE, _COLOUR_SIDE = 16, 4
# Run folders hold signatures, so their layout and the way they are made must stay as they are.
_FIELDS = np.dtype(
    [
        ("darkest", "<f4"),
        ("contrast", "<f4"),
        ("grey", "u1", (_SIDE, _SIDE)),  # Stretched from darkest to lightest, so that faint images keep their detail.
        ("colour", "u1", (_COLOUR_SIDE, _COLOUR_SIDE, 2)),  # Cb and Cr.
    ]
)
SIGNATURE_WIDTH = _FIELDS.itemsize

# How far copies may differ, in levels of 255: over the whole image, and in one cell.
_TINT_GAP, _CELL_GAP = 3, 16
_DETAIL_GAP = 0.13  # Between unit vectors, where unrelated images are 1.4 apart.
_IS_DETAIL = np.hypot(*np.indices((_SIDE, _SIDE))) >= _SIDE / 2  # Among the thumbnail's spatial frequencies.
# Detail that is fainter than this, in levels or as a share of the image's variation, is mostly compression's noise.
_FAINTEST_DETAIL, _FAINTEST_SHARE = 0.25, 0.15
_CANDIDATES, _REACH = 8, 40  # How many of an image's neighbours are compared with it, and from how far.


def signature(picture: Image.Image) -> np.ndarray:
    """The `SIGNATURE_WIDTH` bytes that stand for a picture from `pictures.decode`."""
    fields = np.zeros(1, _FIELDS)
    if is_scan(picture):
        grey, fields["colour"] = Image.fromarray(Scale.own(picture).levels(picture)), 128
    else:
        small = picture.resize((4 * _SIDE, 4 * _SIDE), Image.Resampling.BILINEAR, reducing_gap=2)
        colours = small.resize((_COLOUR_SIDE, _COLOUR_SIDE), Image.Resampling.BOX).convert("YCbCr")
        grey, fields["colour"] = small.convert("F"), np.asarray(colours)[..., 1:]
    levels = np.asarray(grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    fields["darkest"], fields["contrast"] = levels.min(), np.ptp(levels)
    fields["grey"] = ((levels - levels.min()) * (255 / (np.ptp(levels) or 1))).round()
    return fields.view(np.uint8)


def cluster_copies(signatures: np.ndarray) -> np.ndarray:
    """A number for each image, which it shares with its copies. An all-zero signature is a copy of nothing."""
    decoded = np.flatnonzero(signatures.any(1))
    numbers = len(signatures) + np.arange(len(signatures))
    if len(decoded):
        distinct, index = np.unique(signatures[decoded].view(f"V{SIGNATURE_WIDTH}").ravel(), return_inverse=True)
        numbers[decoded] = _cluster(distinct.view(_FIELDS))[index]
    return numbers


def _cluster(thumbnails: np.ndarray) -> np.ndarray:
    candidates = even_parts(_candidates(thumbnails))
    matches = np.concatenate([pairs[_are_copies(*thumbnails[pairs.T])] for pairs in candidates])
    links = sparse.coo_array((np.ones(len(matches), bool), matches.T), shape=(len(thumbnails),) * 2)
    clusters = sparse.csgraph.connected_components(links, directed=False)[1]
    # A photo with more copies than there are candidates may be in pieces. Join these by one member of each.
    large = np.flatnonzero(np.bincount(clusters) > _CANDIDATES)
    if len(large) < 2:
        return clusters
    members = np.unique(clusters, return_index=True)[1][large]
    joined = np.arange(len(thumbnails))
    joined[large] = large[_cluster(thumbnails[members])]
    return joined[clusters]


def _candidates(thumbnails: np.ndarray) -> np.ndarray:
    """The [pairs, 2] of images that look alike from afar."""
    outlines = np.concatenate([_outlines(part) for part in even_parts(thumbnails)])
    # A copy is far nearer than any other image, so an approximate search (`eps`) finds it.
    distances, neighbours = spatial.KDTree(outlines).query(
        outlines, _CANDIDATES + 1, eps=4, distance_upper_bound=_REACH
    )
    found = np.isfinite(distances)
    pairs = np.column_stack([np.nonzero(found)[0], neighbours[found]])
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _outlines(thumbnails: np.ndarray) -> np.ndarray:
    blocks = _grey(thumbnails).reshape(-1, 4, _SIDE // 4, 4, _SIDE // 4).mean((2, 4))
    return np.column_stack([blocks.reshape(-1, 16), thumbnails["colour"].mean((1, 2))])


def _are_copies(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    grey = _grey(first) - _grey(second)  # [pairs, side, side]
    colour = first["colour"].astype(np.float32) - second["colour"]  # [pairs, side, side, 2]
    alike = (abs(grey.mean((1, 2))) <= _TINT_GAP) & (abs(colour.mean((1, 2))).max(1) <= _TINT_GAP)
    alike &= (abs(grey).max((1, 2)) <= _CELL_GAP) & (abs(colour).max((1, 2, 3)) <= _CELL_GAP)
    alike[alike] = np.linalg.norm(_detail(first[alike]) - _detail(second[alike]), axis=1) <= _DETAIL_GAP
    return alike


def _grey(thumbnails: np.ndarray) -> np.ndarray:
    return thumbnails["darkest"][:, None, None] + thumbnails["contrast"][:, None, None] / 255 * thumbnails["grey"]


def _detail(thumbnails: np.ndarray) -> np.ndarray:
    grey = _grey(thumbnails)
    detail = fft.dctn(grey, axes=(1, 2), norm="ortho")[:, _IS_DETAIL]
    faintest = np.maximum(_FAINTEST_SHARE * _SIDE * grey.std((1, 2)), _FAINTEST_DETAIL)
    return detail / np.maximum(np.linalg.norm(detail, axis=1), faintest)[:, None]

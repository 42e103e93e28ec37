"""A source's images as digests, signatures and cached features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.scans import Scale
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.ingestion import Ingestion
from lightning_vqa.features.rows import Features
from lightning_vqa.features.survey import digests_of
from lightning_vqa.sources.images import Images


@dataclass(frozen=True, eq=False)
class Survey:
    """What identifies each image."""

    digests: list[bytes | None]  # Of its bytes; None if it is missing.
    signatures: np.ndarray  # [images, width], for `copies.py`. All zeros if it cannot be decoded.


@dataclass(frozen=True, eq=False)
class EncodedImages:
    """Each image's features, by the name of the encoder's output."""

    spec: EncoderSpec  # With anything that the images settle, to be saved with the model.
    features: dict[str, Features]
    problems: dict[str, str]  # Why each unusable image is so, by name.
    survey: Survey


def survey_images(images: Images, names: Sequence[str]) -> Survey:
    """Identify the images. Those that have been surveyed or encoded before are not read again."""
    return _survey(Ingestion(images, names).run())


def encode_images(images: Images, names: Sequence[str], spec: EncoderSpec, device: torch.device) -> EncodedImages:
    """Each image's features, encoding those that the cache lacks. Scans settle the scale of a spec that has none."""
    encoder = ImageEncoder(spec, device)
    ingestion = Ingestion(images, names, encoder)
    records = ingestion.run()
    if len(scans := records[records["is_scan"]]):
        # Only now is it known which images are scans, and what scale suits them all.
        if spec.awaits_scale:
            encoder.spec = replace(spec, scale=str(Scale.covering(scans["extremes"])))
        records = ingestion.run()
    features = ingestion.features(records)
    absent = np.flatnonzero(~np.logical_and.reduce([part.present for part in features.values()])).tolist()
    problems = {names[image]: ingestion.problems.get(names[image], "it changed as it was read") for image in absent}
    return EncodedImages(encoder.spec, features, problems, _survey(records))


def _survey(records: np.ndarray) -> Survey:
    return Survey(digests_of(records), np.ascontiguousarray(records["signature"]))

"""Frozen image encoders."""

from functools import cached_property

import numpy as np
import torch
from PIL import Image

from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.backbones import Backbone, load_backbone
from lightning_vqa.encoders.kcnn import cut_patches
from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.encoders.pretrained import as_stored, model_type
from lightning_vqa.encoders.scans import Scale
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.vision_language import Tower
from lightning_vqa.errors import require

_VIEWS_A_THREAD, _MOST_VIEWS = 8, 16  # On a CPU, at 224 pixels.
_ALWAYS_WHOLE = ("siglip", "siglip2", "clip", "dinov2", "dinov2_with_registers")  # No checkpoint lacks its pooler.


class ImageEncoder:
    """Turns pictures into named fp16 features. The network loads on first use, so a warm cache never needs it."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self.device = device

    @cached_property
    def backbone(self) -> Backbone | Tower:
        """The network and its preprocessing."""
        if self.spec.kcnn:
            require("cv2.ximgproc")  # Now, or its absence would be blamed on each image.
        try:
            return (Tower if self.spec.tokens else load_backbone)(self.spec, self.device)
        except OSError as error:
            raise self.spec.unavailable(error) from error

    @property
    def decoded_side(self) -> int:
        """The least side to which a large JPEG is reduced as it is decoded."""
        return 2 * self.backbone.size

    @property
    def images_a_batch(self) -> int:
        """How many images go through the network at once."""
        return max(1, self._views_a_batch // (self.spec.boxes * self.spec.rotations if self.spec.kcnn else 1))

    @property
    def _views_a_batch(self) -> int:
        # A GPU wants large batches. Small ones stay in a CPU's caches, and keep the progress bar moving.
        usual_views = min(_VIEWS_A_THREAD * torch.get_num_threads(), _MOST_VIEWS)
        if self.device.type == "cuda":
            return 32 if self.spec.tokens else 256
        return max(1, usual_views * 224**2 // self.backbone.size**2)

    def cache_name(self, output: str) -> str:
        """The name of the store that holds one of this encoder's outputs."""
        may_lack_pooler = self.spec.library == "transformers" and model_type(self.spec) not in _ALWAYS_WHOLE
        return self.spec.cache_name(output, revised=may_lack_pooler)

    def load(self) -> Backbone | Tower:
        """Call before `prepare` runs in threads, or each of them would load the network."""
        return self.backbone

    def prepare(self, image: bytes | Image.Image) -> np.ndarray:
        """Decode and resize to [views, size, size, 3]: one view, or KCNN's patches."""
        picture = open_picture(image, self.decoded_side, Scale.parse(self.spec.scale) if self.spec.scale else None)
        if isinstance(backbone := self.backbone, Tower):
            return backbone.prepare(picture)
        if self.spec.kcnn:
            views = cut_patches(picture, self.spec.boxes, self.spec.rotations)
        else:
            views = [_centre_crop(picture, backbone) if self.spec.crop else picture]
        return np.stack([np.asarray(view.resize((backbone.size,) * 2, backbone.resample)) for view in views])

    @torch.inference_mode()
    def encode(self, prepared: list[np.ndarray]) -> dict[str, np.ndarray]:
        """Each output's features, with one row for each of the prepared images."""
        if isinstance(backbone := self.backbone, Tower):
            batches = [backbone.run(batch) for batch in chunks(prepared, self._views_a_batch)]
        else:
            views = torch.from_numpy(np.concatenate(prepared))
            batches = [backbone.run(self._normalise(batch, backbone)) for batch in views.split(self._views_a_batch)]
        features = {name: as_stored(torch.cat([batch[name] for batch in batches]), self.spec) for name in batches[0]}
        if self.spec.kcnn:
            return {"patches": features["pooled"].reshape(len(prepared), -1, features["pooled"].shape[1])}
        return features

    def _normalise(self, views: torch.Tensor, backbone: Backbone) -> torch.Tensor:
        mean, std = torch.tensor([backbone.mean, backbone.std], device=self.device)
        return ((views.to(self.device) / 255 - mean) / std).permute(0, 3, 1, 2)  # Stays channels-last in memory.


def _centre_crop(picture: Image.Image, backbone: Backbone) -> Image.Image:
    size, short = backbone.size, min(picture.size)
    resized_short = int(size / backbone.crop_fraction)
    width, height = (resized_short * side // short for side in picture.size)
    left, top = round((width - size) / 2), round((height - size) / 2)
    return picture.resize((width, height), backbone.resample).crop((left, top, left + size, top + size))

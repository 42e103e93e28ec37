"""Frozen image encoders."""

from functools import cached_property

import numpy as np
import torch
from PIL import Image

from lightning_vqa.encoders.backbones import Backbone, load_backbone
from lightning_vqa.encoders.kcnn import cut_patches
from lightning_vqa.encoders.pictures import open_picture
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError, require


class ImageEncoder:
    """Turns pictures into named fp16 features. The network loads on first use, so a warm cache never needs it."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self.device = device

    @cached_property
    def backbone(self) -> Backbone:
        if self.spec.kcnn:
            require("cv2.ximgproc")  # Now, or its absence would be blamed on each image.
        return load_backbone(self.spec, self.device)

    def load(self) -> Backbone:
        """Call before `prepare` runs in threads, or each of them would load the network."""
        return self.backbone

    def prepare(self, image: bytes | Image.Image) -> np.ndarray:
        """Decode and resize to [views, size, size, 3]: one view, or KCNN's patches."""
        size, resample = self.backbone.size, self.backbone.resample
        picture = open_picture(image, smallest_side=2 * size)
        if self.spec.kcnn:
            views = cut_patches(picture, self.spec.boxes, self.spec.rotations)
        else:
            views = [self._centre_crop(picture) if self.spec.crop else picture]
        return np.stack([np.asarray(view.resize((size, size), resample)) for view in views])

    @torch.inference_mode()
    def encode(self, prepared: list[np.ndarray]) -> dict[str, np.ndarray]:
        views = torch.from_numpy(np.concatenate(prepared))
        # Small batches stay in a CPU's caches; a GPU wants large ones.
        batch_size = 256 if self.device.type == "cuda" else max(1, 16 * 224**2 // self.backbone.size**2)
        batches = [self.backbone.run(self._normalise(batch)) for batch in views.split(batch_size)]
        features = {name: torch.cat([batch[name] for batch in batches]).half().cpu().numpy() for name in batches[0]}
        if not all(np.isfinite(rows).all() for rows in features.values()):
            raise UserError(f"{self.spec.name} overflows 16 bits. Choose another --data.image_encoder.")
        if self.spec.kcnn:
            return {"patches": features["pooled"].reshape(len(prepared), -1, features["pooled"].shape[1])}
        return features

    def bytes_per_image(self) -> int:
        return sum(features.nbytes for features in self.encode([self.prepare(Image.new("RGB", (64, 64)))]).values())

    def _normalise(self, views: torch.Tensor) -> torch.Tensor:
        mean, std = torch.tensor([self.backbone.mean, self.backbone.std], device=self.device)
        return ((views.to(self.device) / 255 - mean) / std).permute(0, 3, 1, 2)  # Stays channels-last in memory.

    def _centre_crop(self, picture: Image.Image) -> Image.Image:
        size, short = self.backbone.size, min(picture.size)
        resized_short = int(size / self.backbone.crop_fraction)
        width, height = (resized_short * side // short for side in picture.size)
        left, top = round((width - size) / 2), round((height - size) / 2)
        return picture.resize((width, height), self.backbone.resample).crop((left, top, left + size, top + size))

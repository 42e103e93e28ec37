"""KCNN (Liu 2015): CNN features of object-like patches, pooled into a Fisher vector."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from lightning_vqa.errors import UserError

PATCH_WIDTH, GAUSSIANS, OUTPUT_WIDTH = 128, 128, 1024
FIT_PHOTOS, FIT_PATCHES = 5_000, 50_000
_PROPOSAL_SIDE = 160


def cut_patches(picture: Image.Image, boxes: int, rotations: int) -> list[Image.Image]:
    """The picture's most object-like boxes, each at every rotation."""
    patches = [picture.crop(box) for box in propose_boxes(picture, boxes)]
    return [patch.rotate(360 * turn / rotations) for patch in patches for turn in range(rotations)]


def propose_boxes(picture: Image.Image, count: int) -> list[tuple[int, int, int, int]]:
    """The best EdgeBoxes over Canny edges. The whole picture stands in for any that are lacking."""
    import cv2

    grey = cv2.GaussianBlur(np.asarray(picture.convert("L").resize((_PROPOSAL_SIDE, _PROPOSAL_SIDE))), (3, 3), 0)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    strength = np.hypot(across, down) * (cv2.Canny(grey, 50, 150) > 0)
    proposer = cv2.ximgproc.createEdgeBoxes(alpha=0.65, beta=0.75, minScore=0.01, maxBoxes=count)
    found, _ = proposer.getBoundingBoxes(
        strength / max(strength.max(), 1), np.arctan2(down, across) % np.float32(np.pi)
    )
    x_scale, y_scale = (side / _PROPOSAL_SIDE for side in picture.size)
    boxes = [
        (int(x * x_scale), int(y * y_scale), int((x + width) * x_scale) + 1, int((y + height) * y_scale) + 1)
        for x, y, width, height in np.reshape(found, (-1, 4))
    ]
    return boxes + [(0, 0, *picture.size)] * (count - len(boxes))


@dataclass
class FisherPooling:
    """PCA, a Fisher vector of a Gaussian mixture's means, and PCA again."""

    patch_mean: Tensor
    patch_axes: Tensor
    weights: Tensor
    means: Tensor
    variances: Tensor
    fisher_mean: Tensor
    fisher_axes: Tensor

    @classmethod
    def fit(cls, patches: np.ndarray) -> "FisherPooling":
        """Fit on the [photos, patches, width] features of training photos. Few photos give fewer components."""
        if len(patches) < 2:
            raise UserError("KCNN needs at least two training photos.")
        from sklearn.mixture import GaussianMixture

        flat = patches.reshape(-1, patches.shape[-1])
        sample = torch.from_numpy(flat[np.random.default_rng(0).permutation(len(flat))[:FIT_PATCHES]]).float()
        mean, axes = _principal_axes(sample, PATCH_WIDTH)
        mixture = GaussianMixture(
            min(GAUSSIANS, max(1, len(sample) // 20)), covariance_type="diag", reg_covar=1e-4, tol=1e-2, random_state=0
        ).fit(F.normalize((sample - mean) @ axes).numpy())
        parameters = (torch.tensor(a).float() for a in (mixture.weights_, mixture.means_, mixture.covariances_))
        pooling = cls(mean, axes, *parameters, torch.empty(0), torch.empty(0))  # type: ignore[call-arg]
        vectors = torch.cat([pooling.fisher_vectors(chunk) for chunk in torch.from_numpy(patches).split(64)])
        pooling.fisher_mean, pooling.fisher_axes = _principal_axes(vectors, OUTPUT_WIDTH)
        return pooling

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        """The KCNN vectors of [photos, patches, width] features."""
        vectors = self.fisher_vectors(torch.from_numpy(patches))
        return F.normalize((vectors - self.fisher_mean) @ self.fisher_axes).half().numpy()

    def fisher_vectors(self, patches: Tensor) -> Tensor:
        """Each photo's gradient of the mixture's likelihood, before the last PCA."""
        points = F.normalize((patches.float() - self.patch_mean) @ self.patch_axes, dim=-1)  # [photos, patches, width]
        precisions = 1 / self.variances
        distances = points**2 @ precisions.T - 2 * points @ (self.means * precisions).T
        constants = (self.means**2 * precisions + self.variances.log()).sum(1)
        shares = (self.weights.log() - (distances + constants) / 2).softmax(-1)  # [photos, patches, gaussians]
        residuals = shares.transpose(1, 2) @ points - shares.sum(1)[..., None] * self.means
        return F.normalize((residuals * (precisions / self.weights[:, None]).sqrt()).flatten(1))


def _principal_axes(vectors: Tensor, count: int) -> tuple[Tensor, Tensor]:
    from sklearn.decomposition import PCA

    pca = PCA(min(count, *vectors.shape), iterated_power=2, random_state=0).fit(vectors.numpy())
    return torch.tensor(pca.mean_), torch.tensor(pca.components_.T).contiguous()

"""What the segmenter is asked to predict at each cell, and its loss."""

import cv2
import numpy as np
import torch
from torch import Tensor

from cropscout.arrays import Floats

from ..mask_scenes import MaskScene
from .networks import REGION_STRIDE_PX, Segmenter, logits_for

SCENE_PX = 192
KIND_WEIGHT = 0.15


def cell_shares(scene: MaskScene, class_count: int) -> Floats:
    """(classes, rows, columns): the share of each cell that each class covers."""
    size = (len(scene.classes) // REGION_STRIDE_PX,) * 2
    planes = ((scene.classes == position).astype(np.float32) for position in range(class_count))
    return np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes])


def segmentation_loss(segmenter: Segmenter, batch: list[MaskScene], kinded: int | None) -> Tensor:
    """Cross-entropy, plus a soft IoU that makes a rare class count as much as a common one.

    A photo says only which kinds it shows, so a cell of class `kinded` may be any one of those.
    """
    class_count, kind_count = segmenter.counts
    shares = torch.from_numpy(np.stack([cell_shares(scene, class_count) for scene in batch]))
    logits = logits_for(segmenter, batch)
    log_chances, labelled = logits[0].log_softmax(dim=1), shares.sum(dim=1, keepdim=True)
    entropy = -(shares * log_chances).sum() / labelled.sum().clamp(min=1)
    chances = log_chances.exp() * labelled
    # Squares keep its best answer for a partly covered cell at the true share.
    shared, missed = (
        part.sum(dim=(0, 2, 3)) for part in (chances * shares, (chances - shares) ** 2)
    )
    loss = entropy + (missed / (shared + missed + 1)).mean()
    if kinded is not None:
        allowed = torch.tensor([[n in scene.kinds for n in range(kind_count)] for scene in batch])
        weights = shares[:, kinded] * allowed.any(dim=1)[:, None, None]
        weights = weights / (weights.sum(dim=(1, 2), keepdim=True) + 4).sqrt()
        right = (logits[1].softmax(dim=1) * allowed[..., None, None]).sum(dim=1)
        loss = loss - KIND_WEIGHT * (weights * (right + 1e-4).log()).sum() / (weights.sum() + 1)
    return loss

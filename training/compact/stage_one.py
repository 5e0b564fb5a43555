"""What the detector is asked to predict at each cell, and its loss."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from cropscout.arrays import Floats, Indices, Mask
from cropscout.boxes import centres, iou

from ..scenes import Scene, Source
from .networks import STRIDE_PX, Detector, cell_centres, logits_for

SCENE_PX = 224
LEAST_SCENE_PX = 128


def scene_px_for(sources: list[Source]) -> int:
    """Twice a long target. Small scenes hold less bare ground, and so teach more in a second."""
    xyxy = np.concatenate([source.boxes.xyxy * source.to_working for source in sources])
    long_px = np.quantile((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1), 0.95)
    return int(np.clip(np.ceil(2 * long_px / 32) * 32, LEAST_SCENE_PX, SCENE_PX))


@cache
def _cells(side_px: int) -> Floats:
    return cell_centres(side_px // STRIDE_PX, side_px // STRIDE_PX).numpy()


def assign(scene: Scene) -> tuple[Indices, Floats, Mask]:
    """For each cell: the class it should find or -1, that target's box, and whether it counts."""
    cells = _cells(len(scene.pixels))
    classes, xyxy = np.full(len(cells), -1), np.zeros((len(cells), 4), np.float32)
    if len(scene.boxes):
        boxes = scene.boxes.xyxy
        sides = boxes[:, 2:] - boxes[:, :2]
        radii = (sides * 0.27).clip(0.85 * STRIDE_PX, 2.2 * STRIDE_PX)
        distances = np.square((cells[:, None] - centres(boxes)) / radii).sum(axis=-1)
        nearest = distances.argmin(axis=1)
        classes = np.where(distances.min(axis=1) <= 1, scene.boxes.classes[nearest], -1)
        xyxy = boxes[nearest]
    low, high = scene.ignored.xyxy[:, :2], scene.ignored.xyxy[:, 2:]
    inside: Mask = (cells[:, None] >= low) & (cells[:, None] <= high)
    ignored = np.any(inside.all(axis=-1), axis=1)
    return classes, xyxy, (classes >= 0) | ~ignored


def detection_loss(detector: Detector, batch: list[Scene]) -> Tensor:
    """Quality focal loss (Li et al. 2020), so that a score estimates its box's IoU, plus CIoU."""
    classes, true_xyxy, counts = (
        torch.from_numpy(np.stack(part)) for part in zip(*map(assign, batch), strict=True)
    )
    xyxy, logits = logits_for(detector, batch)

    positive = classes >= 0
    found, wanted = xyxy[positive], true_xyxy[positive]
    quality = torch.from_numpy(iou(found.detach().numpy(), wanted.numpy()))
    targets = torch.zeros_like(logits)
    targets[positive, classes[positive]] = quality
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    focal = (entropy * (logits.sigmoid() - targets).square())[counts].sum()
    box_loss: Tensor = complete_box_iou_loss(found, wanted, reduction="sum")
    return (2 * focal + box_loss) / max(len(found), 5 * len(batch))

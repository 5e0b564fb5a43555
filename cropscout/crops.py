"""The square pictures that later stages see, cut the same way in training and in serving."""

import cv2
import numpy as np

from cropscout.arrays import Floats, Pixels
from cropscout.boxes import centres

CONTEXT = 1.4  # a crop's side over its box's longer side


def cut_crops(pixels: Pixels, xyxy: Floats, min_side_px: float, out_px: int) -> Pixels:
    """Shape (n, out_px, out_px, 3). `min_side_px` keeps a speck looking like a speck."""
    sides = np.maximum((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1) * CONTEXT, min_side_px)
    crops = np.empty((len(xyxy), out_px, out_px, 3), np.uint8)
    middles = (centres(xyxy) - 0.5).round().tolist()
    for crop, side, middle in zip(crops, sides.round().astype(int).tolist(), middles, strict=True):
        patch = cv2.getRectSubPix(pixels, (side | 1, side | 1), middle)
        smoothing = cv2.INTER_AREA if side > 2 * out_px else cv2.INTER_LINEAR
        cv2.resize(patch, (out_px, out_px), dst=crop, interpolation=smoothing)
    return crops


def thumbnail(pixels: Pixels, side_px: int) -> Pixels:
    """The whole frame, squeezed into a square."""
    # Halving is several times faster than averaging by any other ratio.
    double = cv2.resize(pixels, (2 * side_px, 2 * side_px))
    return cv2.resize(double, (side_px, side_px), interpolation=cv2.INTER_AREA)

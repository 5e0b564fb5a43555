"""Flag photos on which finding nothing would not mean that nothing is there."""

import cv2

from cropscout.arrays import Pixels
from cropscout.v1.common_pb2 import Warning as PhotoWarning

SAMPLE_SIDE_PX = 384
DARK_MEAN_LEVEL = 28
MIN_EDGE_CONTRAST = 12
MIN_SHARPNESS = 0.5


def judge_quality(pixels: Pixels) -> list[PhotoWarning]:
    # Sampled and not averaged, which would itself blur.
    sample = cv2.resize(pixels, (SAMPLE_SIDE_PX,) * 2, interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY)
    if cv2.mean(grey)[0] < DARK_MEAN_LEVEL:
        return [PhotoWarning(code="too_dark", message="The photo is too dark to trust.")]
    # A sharp edge makes its whole step between neighbours; a blurred one needs several pixels.
    near, far = _steps(grey, 1), _steps(grey, 4)
    if max(far) < MIN_EDGE_CONTRAST:
        return [PhotoWarning(code="featureless", message="The photo shows no detail at all.")]
    if any(step < MIN_SHARPNESS * whole for step, whole in zip(near, far, strict=True)):
        return [PhotoWarning(code="blurred", message="The photo is too blurred to trust.")]
    return []


def _steps(grey: Pixels, apart_px: int) -> tuple[float, float]:
    """The largest difference of level between pixels this far apart: down, and across."""
    return (
        cv2.norm(grey[apart_px:], grey[:-apart_px], cv2.NORM_INF),
        cv2.norm(grey[:, apart_px:], grey[:, :-apart_px], cv2.NORM_INF),
    )

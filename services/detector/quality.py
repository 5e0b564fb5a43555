"""Flag photos on which finding nothing would not mean that nothing is there."""

import cv2
import numpy as np

from cropscout.arrays import Pixels
from cropscout.crops import thumbnail
from cropscout.errors import WRONG_SUBJECT
from cropscout.packs.pack import Pack, invalid
from cropscout.runtimes import Runtime
from cropscout.v1.common_pb2 import Warning as PhotoWarning

SAMPLE_SIDE_PX = 384
DARK_MEAN_LEVEL = 28
MIN_EDGE_CONTRAST = 12
MIN_SHARPNESS = 0.5
_MESSAGES = {
    "too_dark": "The photo is too dark to trust.",
    "featureless": "The photo shows no detail at all.",
    "blurred": "The photo is too blurred to trust.",
    WRONG_SUBJECT: "The photo is unlike those that the pack knows.",
}


def judge_photo(pixels: Pixels, pack: Pack, runtime: Runtime) -> list[PhotoWarning]:
    code = _fault(pixels, pack, runtime)
    return [PhotoWarning(code=code, message=_MESSAGES[code])] if code else []


def detail_of(small: Pixels) -> float:
    """A thumbnail's strongest fine detail, with some allowance for its overall contrast."""
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    slight, soft, softer = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2, 4))
    fine, coarse = (abs(band[4:-4, 4:-4]).max() for band in (grey - slight, soft - softer))
    return float(fine / np.sqrt(coarse + 1e-6))


def _fault(pixels: Pixels, pack: Pack, runtime: Runtime) -> str | None:
    # Sampled and not averaged, which would itself blur.
    sample = cv2.resize(pixels, (SAMPLE_SIDE_PX,) * 2, interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY)
    if cv2.mean(grey)[0] < DARK_MEAN_LEVEL:
        return "too_dark"
    if max(far := _steps(grey, 4)) < MIN_EDGE_CONTRAST:
        return "featureless"
    if (stage := pack.manifest.subject) is None:
        # A sharp edge makes its whole step between neighbours; a blurred one needs several pixels.
        pairs = zip(_steps(grey, 1), far, strict=True)
        return "blurred" if any(step < MIN_SHARPNESS * whole for step, whole in pairs) else None
    # Close-ups can be soft and still good, so these packs are held to their own photos.
    if detail_of(small := thumbnail(pixels, stage.side_px)) < stage.min_detail:
        return "blurred"
    (scores,) = runtime.run(pack.models["subject"], small[None])
    if scores.shape != (1, 1) or not 0 <= scores[0, 0] <= 1:
        raise invalid("its subject model must give one probability")
    return WRONG_SUBJECT if scores[0, 0] < stage.threshold else None


def _steps(grey: Pixels, apart_px: int) -> tuple[float, float]:
    """The largest difference of level between pixels this far apart: down, and across."""
    return (
        cv2.norm(grey[apart_px:], grey[:-apart_px], cv2.NORM_INF),
        cv2.norm(grey[:, apart_px:], grey[:, :-apart_px], cv2.NORM_INF),
    )

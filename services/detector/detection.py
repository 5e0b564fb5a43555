"""From a photo to candidate boxes, and crops of the doubtful ones."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from cropscout.arrays import Pixels
from cropscout.boxes import Boxes, diou_nms
from cropscout.crops import cut_crops
from cropscout.packs.manifest import ClassifierStage, DetectorStage
from cropscout.packs.pack import Pack, invalid
from cropscout.photos import Photo
from cropscout.runtimes import Runtime
from cropscout.scale import working_scale

from .tiles import detect_in_tiles

MAX_WORKING_PIXELS = 32 * 10**6
MIN_BOXES_TO_JUDGE_SIZE = 12
LARGE_PX = 64  # a box this large is judged better from afar than in a closer look


@dataclass(frozen=True)
class Look:
    """What the detector saw at one scale. Boxes are in pixels of the full-size photo."""

    scale: float
    decoded: Pixels
    boxes: Boxes


def detect_tile(runtime: Runtime, pack: Pack, min_score: float, tile: Pixels) -> Boxes:
    xyxy, scores = runtime.run(pack.models["detector"], tile[None])
    label_count = len(pack.manifest.labels)
    if xyxy.shape[::2] != (1, 4) or scores.shape != (*xyxy.shape[:2], label_count):
        raise invalid(f"its detector gives shapes {xyxy.shape} and {scores.shape}")
    best = scores[0].max(axis=1)
    kept = np.flatnonzero(best >= min_score)
    if not (best.min(initial=0) >= 0 and best.max(initial=0) <= 1):  # also catches NaN
        raise invalid("its detector gives scores outside 0 to 1")
    return Boxes(xyxy[0, kept], best[kept], scores[0, kept].argmax(axis=1))


def find_boxes(photo: Photo, stage: DetectorStage, detect: Callable[[Pixels], Boxes]) -> Look:
    """Look at the working scale, then closer while the targets are tiny and pixels remain."""

    def look_at(scale: float) -> Look:
        decoded, size = photo.decode(scale), photo.size_at(scale)
        boxes = diou_nms(detect_in_tiles(cv2.resize(decoded, size), detect), stage.max_overlap)
        return Look(scale, decoded, boxes.scaled(photo.width / size[0], photo.height / size[1]))

    look = look_at(working_scale(photo.width, photo.height, stage.working_pixels))
    while _needs_closer_look(photo, look, stage):
        closer = look_at(look.scale * 2)
        large = look.boxes[look.boxes.sizes * look.scale >= LARGE_PX]
        small = closer.boxes[closer.boxes.sizes * look.scale < 1.5 * LARGE_PX]
        merged = diou_nms(Boxes.join([large, small]), stage.max_overlap)
        look = Look(closer.scale, closer.decoded, merged)
    return look


def doubtful_crops(photo: Photo, look: Look, stage: ClassifierStage) -> dict[int, bytes]:
    """By position in `look.boxes`."""
    doubtful = np.flatnonzero(look.boxes.scores < stage.sure_score)
    x, y = look.decoded.shape[1] / photo.width, look.decoded.shape[0] / photo.height
    xyxy = look.boxes[doubtful].scaled(x, y).xyxy
    crops = cut_crops(look.decoded, xyxy, stage.min_side_px * x / look.scale, stage.crop_px)
    return {index: crop.tobytes() for index, crop in zip(doubtful.tolist(), crops, strict=True)}


def _needs_closer_look(photo: Photo, look: Look, stage: DetectorStage) -> bool:
    scale = look.scale * 2
    if scale > 1.1 or photo.width * photo.height * scale**2 > MAX_WORKING_PIXELS:
        return False
    sizes = look.boxes.sizes[look.boxes.scores >= stage.threshold] * look.scale
    return len(sizes) >= MIN_BOXES_TO_JUDGE_SIZE and bool(
        np.median(sizes) < stage.closer_look_below_px
    )

"""The classifier learns from the detector's own doubtful boxes, right and wrong."""

from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from cropscout.arrays import Indices, Pixels
from cropscout.boxes import Boxes, areas, diou_nms, iou, shared_area
from cropscout.crops import cut_crops

from ..feeding import scene_batches
from ..scenes import Scene, Scenes
from .networks import CROP_PX, Classifier, Detector

MAX_OVERLAP = 0.35
MIN_SIDE_PX = 36.0  # of a crop, in working pixels
DETAIL = CROP_PX / MIN_SIDE_PX  # so a small target reaches stage two sharper than stage one saw it
SCENE_PX = 240
DETAILED_PX = round(SCENE_PX * DETAIL)
SCENES_PER_STEP = 6
BATCH = 96
REMEMBERED = 40_000
MIN_SCORE = 0.1
MATCH_IOU = 0.4


class CropMemory:
    """The latest crops and their true classes. Finding a crop costs more than learning from it."""

    def __init__(
        self, detector: Detector, scenes: Scenes, debris_class: int, rng: Generator
    ) -> None:
        self._detector, self._debris_class, self._rng = detector.eval(), debris_class, rng
        draw = partial(scenes.draw, DETAILED_PX, DETAIL)
        self._batches = scene_batches(draw, SCENES_PER_STEP, rng)
        self._crops = np.empty((REMEMBERED, CROP_PX, CROP_PX, 3), np.uint8)
        self._classes = np.empty(REMEMBERED, np.int64)
        self._seen = 0

    def sample(self) -> tuple[Pixels, Indices]:
        rng = self._rng
        self._search()
        while not self._seen:
            self._search()
        chosen = rng.integers(min(self._seen, REMEMBERED), size=BATCH)
        crops = np.rot90(self._crops[chosen], int(rng.integers(4)), axes=(1, 2))
        return crops[:, :: rng.choice([-1, 1])].copy(), self._classes[chosen]

    def _search(self) -> None:
        batch = next(self._batches)
        frames = np.stack([cv2.resize(scene.pixels, (SCENE_PX, SCENE_PX)) for scene in batch])
        with torch.no_grad():
            xyxy, scores = (part.numpy() for part in self._detector(torch.from_numpy(frames)))
        for scene, cell_xyxy, cell_scores in zip(batch, xyxy, scores, strict=True):
            boxes = Boxes(cell_xyxy * DETAIL, cell_scores.max(axis=1), cell_scores.argmax(axis=1))
            # A detector that has barely trained is sure of nothing, and its best guess serves.
            boxes = boxes[boxes.scores >= min(MIN_SCORE, scores.max())]
            self._remember(scene, diou_nms(boxes, MAX_OVERLAP).clipped(DETAILED_PX, DETAILED_PX))

    def _remember(self, scene: Scene, boxes: Boxes) -> None:
        overlaps = iou(boxes.xyxy[:, None], scene.boxes.xyxy)
        overlaps = np.c_[overlaps, np.full(len(boxes), MATCH_IOU)]
        classes = np.r_[scene.boxes.classes, self._debris_class][overlaps.argmax(axis=1)]
        ignored = shared_area(boxes.xyxy[:, None], scene.ignored.xyxy).sum(axis=1)
        known = (classes != self._debris_class) | (ignored <= 0.3 * areas(boxes.xyxy))
        slots = (self._seen + np.arange(known.sum())) % REMEMBERED
        xyxy = boxes.xyxy[known]
        self._crops[slots] = cut_crops(scene.pixels, xyxy, MIN_SIDE_PX * DETAIL, CROP_PX)
        self._classes[slots] = classes[known]
        self._seen += len(slots)


def classification_loss(classifier: Classifier, memory: CropMemory) -> Tensor:
    crops, classes = map(torch.from_numpy, memory.sample())
    return functional.cross_entropy(classifier.logits(crops), classes, label_smoothing=0.02)

"""Train the networks that a job needs. Their thresholds are still to be chosen."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from cropscout.arrays import Pixels

from ..boards import AnyBoardScenes
from ..close_ups import CloseUps
from ..export import Trained
from ..feeding import scene_batches
from ..loop import Pace, fit
from ..mask_scenes import MaskScenes, load_mask_sources
from ..plan import Job
from ..scenes import Scenes, Source, load_sources
from . import deep, segmenting, sizing, stage_one, stage_two
from .inheriting import inherit, read_weights
from .networks import CROP_PX, Classifier, Detector, Segmenter, Trunk

STAGE_ONE_SHARE = 0.78
CALIBRATION_BATCHES = 16
INHERITED_RATE_SHARE = 0.3


def train_compact(job: Job) -> dict[str, Trained]:
    if job.outline.task == "regions":
        return _train_segmenter(job)
    is_deep = sizing.needs_depth(job)
    working_pixels = sizing.for_boxes(job.data, is_deep)
    sources = load_sources(job, working_pixels)
    fields = {"working_pixels": working_pixels, "suppression": "diou-nms", "threshold": 0.4}
    return (_train_deep if is_deep else _train_two_stages)(job, sources, fields)


def _train_deep(job: Job, sources: list[Source], fields: dict[str, Any]) -> dict[str, Trained]:
    detector = deep.DeepDetector(len(job.data.labels))
    draw, loss = partial(CloseUps(sources).draw, deep.SCENE_PX, 1.0), deep.detection_loss
    samples = _learn_from_scenes(job, "detector", detector, draw, loss, 8, Pace(2e-3, 0.2))
    return {"detector": Trained(detector, samples, fields | {"max_overlap": deep.MAX_OVERLAP})}


def _train_two_stages(
    job: Job, sources: list[Source], fields: dict[str, Any]
) -> dict[str, Trained]:
    scenes = AnyBoardScenes(sources, job) if job.plan.any_board else Scenes(sources)
    detector, pace = Detector(Trunk(), len(job.data.labels)), Pace(4e-3, 1, STAGE_ONE_SHARE)
    draw = partial(scenes.draw, stage_one.SCENE_PX, 1.0)
    frames = _learn_from_scenes(job, "detector", detector, draw, stage_one.detection_loss, 10, pace)

    classifier = Classifier(copy.deepcopy(detector.trunk), len(job.data.labels))
    detect = partial(stage_two.detect_with, detector.to(job.device))
    memory = stage_two.CropMemory(detect, scenes, len(job.data.labels), job.rng)
    loss = partial(stage_two.classification_loss, classifier, memory)
    pace = Pace(1e-3, 1, 1 - STAGE_ONE_SHARE)
    _learn(job, "classifier", classifier, loss, memory.sample()[0], pace)
    crops = [memory.sample()[0] for _ in range(CALIBRATION_BATCHES)]
    second = {"crop_px": CROP_PX, "min_side_px": stage_two.MIN_SIDE_PX, "threshold": 0.4}
    return {
        "detector": Trained(
            detector.cpu(), frames, fields | {"max_overlap": stage_two.MAX_OVERLAP}
        ),
        "classifier": Trained(classifier, crops, second | {"sure_score": 0.58, "weight": 0.3}),
    }


def _train_segmenter(job: Job) -> dict[str, Trained]:
    data, outline, working_pixels = job.data, job.outline, sizing.for_regions(job)
    sources = load_mask_sources(job, working_pixels)
    draw = partial(MaskScenes(sources, outline).draw, segmenting.SCENE_PX)
    segmenter = Segmenter(len(data.labels), len(outline.kind_names))
    kinded = next((n for n, label in enumerate(data.labels) if label.kinds), None)
    loss = partial(segmenting.segmentation_loss, kinded=kinded)
    samples = _learn_from_scenes(job, "segmenter", segmenter, draw, loss, 10, Pace(2e-3, 0.3))
    return {"segmenter": Trained(segmenter, samples, {"working_pixels": working_pixels})}


def _learn_from_scenes(
    job: Job,
    stage: str,
    network: nn.Module,
    draw: Callable[[Generator], Any],
    loss: Callable[[Any, list[Any]], Tensor],
    batch: int,
    pace: Pace,
) -> list[Pixels]:
    """Returns some batches of the scenes' pixels."""
    pixels = np.stack([draw(job.rng).pixels for _ in range(12 * CALIBRATION_BATCHES)])
    views = scene_batches(draw, batch, job.rng)
    _learn(job, stage, network, lambda: loss(network, next(views)), pixels[:32], pace)
    return np.split(pixels, CALIBRATION_BATCHES)


def _learn(
    job: Job, stage: str, network: nn.Module, loss: Callable[[], Tensor], sample: Pixels, pace: Pace
) -> None:
    if job.parent and stage in job.parent.models:
        own, theirs = (o.label_names + o.kind_names for o in (job.outline, job.parent.manifest))
        weights = read_weights(job.parent.models[stage])
        others = list(range(len(weights["output"][0]) - len(theirs)))  # box edges, or debris
        mine, parents = (
            [*n, *others] if stage == "classifier" else [*others, *n] for n in (own, theirs)
        )
        inherit(
            network, weights, [parents.index(n) if n in parents else None for n in mine], sample
        )
        pace = replace(pace, rate=pace.rate * INHERITED_RATE_SHARE)
    fit(network, loss, job=job, stage=stage, pace=pace)

"""Scores for regions: the four measures of Long et al., over all pixels of all photos."""

import numpy as np
from pydantic import BaseModel

from cropscout import agreement
from cropscout.arrays import Indices
from cropscout.gateway.analyses.results import Result
from cropscout.regions import paint

from ..dataset import UNLABELLED, Dataset


class RegionScores(BaseModel):
    """The means leave out any label that neither the truth nor the pack shows."""

    miou: float
    pixel_accuracy: float
    mean_accuracy: float
    frequency_weighted_iou: float
    iou_by_label: dict[str, float]


def compare_pixels(result: Result, true: Indices, data: Dataset) -> Indices:
    """The confusion matrix of one photo, from the very polygons that users get."""
    found = np.full_like(true, data.background)
    for finding in result.findings:
        rings = [np.array(ring) for ring in finding.polygons or ()]
        paint(found, rings, data.label_names.index(finding.label))
    labelled = true != UNLABELLED
    return agreement.confusion(true[labelled], found[labelled], len(data.labels))


def score_regions(matrix: Indices, labels: list[str]) -> RegionScores:
    right, true = np.diag(matrix), matrix.sum(axis=1)
    either = true + matrix.sum(axis=0) - right
    iou = right / either.clip(1)
    return RegionScores(
        miou=iou[either > 0].mean(),
        pixel_accuracy=agreement.accuracy(matrix),
        mean_accuracy=(right / true.clip(1))[true > 0].mean(),
        frequency_weighted_iou=iou @ true / true.sum(),
        iou_by_label={labels[n]: iou[n] for n in np.flatnonzero(either)},
    )

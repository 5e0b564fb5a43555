"""Scores for boxes, and the thresholds that they choose."""

from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from pydantic import BaseModel

from cropscout.boxes import Boxes, areas, shared_area
from cropscout.gateway.analyses.results import Result

from ..dataset import LabelledPhoto

CURVE_FLOOR = 0.05  # the precision-recall curve goes down to this score


class Scores(BaseModel):
    """All at IoU 0.5. Precision, recall and counts are at the pack's threshold."""

    ap50: float
    precision: float | None
    recall: float
    count_error: float  # the mean of |found - true| / true over the photos that have boxes
    found: int


def boxes_in(result: Result, labelled: LabelledPhoto, labels: list[str]) -> Boxes:
    """Without those that lie mostly in an ignored region."""
    boxes = Boxes(
        np.array([finding.box for finding in result.findings]).reshape(-1, 4),
        np.array([finding.score for finding in result.findings]),
        np.array([labels.index(finding.label) for finding in result.findings], int),
    )
    ignored = shared_area(boxes.xyxy[:, None], labelled.ignored.xyxy).sum(axis=1)
    return boxes[ignored <= areas(boxes.xyxy) / 2]


def score(predictions: list[Boxes], truths: list[Boxes], threshold: float) -> Scores:
    kept = [boxes[boxes.scores >= threshold] for boxes in predictions]
    found, matched = sum(map(len, kept)), _match(kept, truths)[1]
    errors = [abs(len(k) - len(t)) / len(t) for k, t in zip(kept, truths, strict=True) if len(t)]
    return Scores(
        ap50=_match(predictions, truths)[0],
        precision=matched / found if found else None,
        recall=matched / sum(map(len, truths)),
        count_error=float(np.mean(errors)),
        found=found,
    )


def fair_threshold(predictions: list[Boxes], truths: list[Boxes]) -> float:
    """The score at which as many photos are over-counted as under-counted.

    As a median weighted by true count, it shrugs off a photo that was labelled carelessly.
    """
    exact = [
        np.r_[np.sort(found.scores)[::-1], [CURVE_FLOOR] * len(true)][len(true) - 1]
        for found, true in zip(predictions, truths, strict=True)
        if len(true)
    ]
    weights = [len(true) for true in truths if len(true)]
    return round(float(np.quantile(exact, 0.5, weights=weights, method="inverted_cdf")), 3)


def sensitive_threshold(predictions: list[Boxes], truths: list[Boxes]) -> float:
    """Lower than the fair one, if need be, so that 19 in 20 diseased photos get a finding."""
    pairs = zip(predictions, truths, strict=True)
    best = [found.scores.max() for found, true in pairs if len(true) and len(found)] or [1]
    fair = fair_threshold(predictions, truths)
    return round(max(float(np.clip(np.quantile(best, 0.05), 0.75 * fair, fair)), CURVE_FLOOR), 3)


def ap50_of(position: int, predictions: list[Boxes], truths: list[Boxes]) -> float:
    found, true = ([b[b.classes == position] for b in side] for side in (predictions, truths))
    return _match(found, true)[0]


def _match(predictions: list[Boxes], truths: list[Boxes]) -> tuple[float, int]:
    """COCO's AP50 without its cap on detections, and the number of true boxes matched."""
    if not any(map(len, predictions)):
        return 0.0, 0
    true_classes, counts = np.unique(Boxes.join(truths).classes, return_counts=True)
    index = {
        "images": [{"id": number} for number in range(len(truths))],
        "categories": [{"id": position} for position in true_classes.tolist()],
    }
    truth, found = (COCO(index | {"annotations": _rows(side)}) for side in (truths, predictions))
    evaluator = COCOeval_faster(truth, found, "bbox", print_function=lambda *_: None)
    evaluator.params.iouThrs = np.array([0.5])
    evaluator.params.maxDets = [max(map(len, predictions))]
    evaluator.evaluate()
    evaluator.accumulate()
    precision, recall = evaluator.eval["precision"][0, :, :, 0], evaluator.eval["recall"][0, :, 0]
    return float(precision.mean()), round(float(recall[:, 0] @ counts))


def _rows(photos: list[Boxes]) -> list[dict[str, Any]]:
    rows = (
        {
            "image_id": number,
            "category_id": int(position),
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "area": (x1 - x0) * (y1 - y0),
            "score": float(confidence),
            "iscrowd": 0,
        }
        for number, boxes in enumerate(photos)
        for (x0, y0, x1, y1), confidence, position in zip(
            boxes.xyxy.tolist(), boxes.scores, boxes.classes, strict=True
        )
    )
    return [row | {"id": number} for number, row in enumerate(rows, 1)]

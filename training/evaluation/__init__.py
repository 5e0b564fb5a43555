"""Score a pack on labelled photos, through the very pipeline that serves it."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from pydantic import BaseModel

from cropscout.boxes import Boxes
from cropscout.gateway.analyses.results import Result
from cropscout.gateway.pipeline import run_pipeline
from cropscout.packs.pack import Pack
from cropscout.services.hosting import host_for
from cropscout.settings import Settings
from cropscout.v1.common_pb2 import PhotoSource

from ..dataset import Dataset, LabelledPhoto
from .boxes import CURVE_FLOOR, Scores, ap50_of, boxes_in, score
from .disease import DiseaseScores, score_disease
from .regions import RegionScores, compare_pixels, score_regions
from .species import SpeciesEvaluation

_TITLES = {
    "ap50": "AP50",
    "ap50_by_label": "AP50",
    "precision": "Precision %",
    "recall": "Recall %",
    "count_error": "Count error %",
    "miou": "Mean IoU",
    "iou_by_label": "IoU",
    "pixel_accuracy": "Pixel accuracy %",
    "mean_accuracy": "Mean accuracy %",
    "frequency_weighted_iou": "Frequency-weighted IoU",
    "diagnosis_accuracy": "Right diagnosis %",
    "healthy_without_findings": "Healthy photos with no finding %",
    "severity_concordance": "Concordance of severity",
    "grade_accuracy": "Right grade %",
    "grade_kappa": "Kappa of grades",
    "accuracy": "Nearest to their own species %",
    "named_right": "Taught, and named rightly %",
    "untaught_unknown": "Untaught, and called unknown %",
    "flagged": "Photos flagged %",
}


class _Common(BaseModel):
    pack: str
    version: str
    photos: int
    flagged: float  # the share of photos with a warning
    disease: DiseaseScores | None


class BoxEvaluation(Scores, _Common):
    boxes: int
    ap50_by_label: dict[str, float] | None
    without_second_stage: Scores | None


class RegionEvaluation(RegionScores, _Common):
    pass


Evaluation = BoxEvaluation | RegionEvaluation | SpeciesEvaluation


def evaluate(pack: Pack, data: Dataset, settings: Settings) -> BoxEvaluation | RegionEvaluation:
    """The data must have the pack's labels, in its order."""
    manifest, results = pack.manifest, analyse(pack, data, settings)
    if manifest.task == "regions":
        pairs = zip(results, data.photos, strict=True)
        matrices = [compare_pixels(r, p.class_map(data.background), data) for r, p in pairs]
        amounts = [matrix.sum(axis=1) for matrix in matrices]
    else:
        amounts = [np.bincount(p.boxes.classes, minlength=len(data.labels)) for p in data.photos]
    common = _Common(
        pack=manifest.name,
        version=manifest.version,
        photos=len(results),
        flagged=np.mean([bool(result.warnings) for result in results]),
        disease=manifest.disease and score_disease(results, data.photos, amounts, manifest),
    )
    if manifest.task == "regions":
        scores = score_regions(np.sum(matrices, axis=0), data.label_names)
        return RegionEvaluation(**dict(common), **dict(scores))

    found, truths = as_boxes(results, data), [photo.boxes for photo in data.photos]
    shown = np.flatnonzero(np.sum(amounts, axis=0)).tolist() if len(data.labels) > 1 else []
    first_alone = None
    if manifest.classifier:
        first = pack.revised(classifier=None)
        candidates = as_boxes(analyse(first, data, settings), data)
        first_alone = score(candidates, truths, first.manifest.threshold)
    return BoxEvaluation(
        **dict(common),
        **dict(score(found, truths, manifest.threshold)),
        boxes=data.box_count,
        ap50_by_label={data.label_names[n]: ap50_of(n, found, truths) for n in shown} or None,
        without_second_stage=first_alone,
    )


def analyse(pack: Pack, data: Dataset, settings: Settings) -> list[Result]:
    """With the boxes under the pack's threshold too."""
    floor = min(CURVE_FLOOR, pack.manifest.candidate_floor) if pack.manifest.detector else None

    def result_of(labelled: LabelledPhoto) -> Result:
        source = PhotoSource(content=labelled.open().content)
        with labelled.named_in_errors():
            return run_pipeline(clients, source, pack, floor)

    with host_for([pack], settings) as clients, ThreadPoolExecutor(settings.workers) as pool:
        return list(pool.map(result_of, data.photos))


def as_boxes(results: list[Result], data: Dataset) -> list[Boxes]:
    return [boxes_in(r, p, data.label_names) for r, p in zip(results, data.photos, strict=True)]


def tabulate(columns: dict[str, Evaluation]) -> list[list[str]]:
    """The headings, then a row for each figure. The first column also gets stage one alone."""
    figures = {name: _figures(evaluation.model_dump()) for name, evaluation in columns.items()}
    first = next(iter(columns.values()))
    if isinstance(first, BoxEvaluation) and first.without_second_stage:
        figures["Stage one alone"] = _figures(first.without_second_stage.model_dump())
    titles = dict.fromkeys(title for column in figures.values() for title in column)
    rows = ([title, *(column.get(title, "-") for column in figures.values())] for title in titles)
    return [["", *figures], *rows]


def _figures(values: dict[str, Any]) -> dict[str, str]:
    values, figures = values | (values.get("disease") or {}), dict[str, str]()
    for key, title in _TITLES.items():
        style = ".1%" if title.endswith("%") else ".3f"
        if isinstance(value := values.get(key), dict):
            figures |= {f"{title}, {label}": format(part, style) for label, part in value.items()}
        elif value is not None:
            figures[title.removesuffix(" %")] = format(value, style)
    return figures

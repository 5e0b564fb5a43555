"""Scores for what a pack says of a whole photo: its diagnosis, severity and grade."""

import numpy as np
from pydantic import BaseModel

from cropscout import agreement
from cropscout.arrays import Indices
from cropscout.gateway.analyses.results import Result
from cropscout.grades import MAX_GRADE
from cropscout.packs.manifest import Manifest
from cropscout.packs.outline import HEALTHY

from ..dataset import LabelledPhoto


class DiseaseScores(BaseModel):
    """Each is null where the data has nothing to score it on."""

    diagnosis_accuracy: float  # unsure counts as wrong
    healthy_without_findings: float | None
    severity_concordance: float | None  # over the photos that were not flagged, as are the next
    grade_accuracy: float | None
    grade_kappa: float | None


def score_disease(
    results: list[Result], photos: list[LabelledPhoto], amounts: list[Indices], manifest: Manifest
) -> DiseaseScores:
    """`amounts` has, for each photo, its true number of boxes or pixels of each label."""
    roles = np.array([label.role or "" for label in manifest.labels])
    right, spotless, percents, grades = [], [], [], []
    for result, photo, amount in zip(results, photos, amounts, strict=True):
        damage = {manifest.labels[n].name for n in np.flatnonzero(amount * (roles == "damage"))}
        if damage and manifest.kind_names:
            damage |= {manifest.kind_names[n] for n in photo.kinds} or set(manifest.kind_names)
        right.append(bool(result.diagnosis and result.diagnosis.label in (damage or {HEALTHY})))
        if not damage:
            lesions = (f for f in result.findings if f.label in manifest.names_of("damage"))
            spotless.append(not any(found.score >= manifest.threshold for found in lesions))
        if (severity := result.severity) is None:
            continue
        if manifest.task == "regions":
            whole = amount[np.isin(roles, ("damage", "host"))] if severity.of == "leaf" else amount
            true = 100 * amount[roles == "damage"].sum() / max(whole.sum(), 1)
            percents.append((true, severity.percent))
        if photo.grade is not None and severity.grade is not None:
            grades.append((photo.grade, severity.grade))
    true_grades, found_grades = np.array(grades, int).reshape(-1, 2).T
    matrix = agreement.confusion(true_grades, found_grades, MAX_GRADE + 1)
    return DiseaseScores(
        diagnosis_accuracy=np.mean(right),
        healthy_without_findings=np.mean(spotless) if spotless else None,
        severity_concordance=agreement.concordance(*np.array(percents).T) if percents else None,
        grade_accuracy=agreement.accuracy(matrix) if grades else None,
        grade_kappa=agreement.kappa(matrix) if grades else None,
    )

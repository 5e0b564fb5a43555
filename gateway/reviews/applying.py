"""From a result and its reviews to the reviewed result."""

import numpy as np
import shapely

from cropscout.boxes import iou
from cropscout.packs.outline import Outline

from ..analyses.facts import PhotoFacts
from ..analyses.results import Finding, Result, count_labels
from ..analyses.schemas import PackUsed
from ..parts import GatewayParts
from ..pipeline import grade
from .schemas import Review, Reviewed

SAME_IOU = 0.5


def apply_reviews(
    parts: GatewayParts, pack: PackUsed, photo: PhotoFacts, result: Result, reviews: list[Review]
) -> Reviewed:
    """A review of an earlier result goes to the finding that is now in its place."""
    outline, size = parts.library.outline(pack.reference), (photo.width or 0, photo.height or 0)
    findings, removed, checked = {each.id: each for each in result.findings}, {}, set[str]()
    boxes = np.reshape([each.box for each in result.findings], (-1, 4))
    successors = dict[str, Finding]()
    for review in reviews:
        if (finding := review.finding) is None:
            continue
        if review.pack != pack.digest and finding.id not in successors and len(boxes):
            overlaps = iou(boxes, np.array(finding.box))
            if overlaps.max() >= SAME_IOU:
                successors[finding.id] = result.findings[overlaps.argmax()]
        if successor := successors.get(finding.id):
            # To confirm that it is an insect says nothing against a species that is now named.
            is_outdated = finding.label in set(outline.label_names) - set(outline.counted_names)
            finding = successor if is_outdated else finding.model_copy(update={"id": successor.id})
        findings[finding.id] = removed[finding.id] = finding
        (findings if review.action == "remove" else removed).pop(finding.id)
        checked.add(finding.id)

    kept = list(findings.values())
    revised = result.model_copy(update={"findings": kept})
    if result.counts is not None:
        revised.counts = count_labels(kept, outline.counted_names)
    if result.cover:
        revised.cover = _moved_cover(result, kept, outline, size[0] * size[1])
    if outline.disease and result.counts is not None:
        certain = (f.model_copy(update={"score": 1}) if f.id in checked else f for f in kept)
        detections = [f.as_detection() for f in certain]
        model = parts.library.by_digest(pack.digest)
        grade(parts.clients, model, revised, size, detections, revised.cover or {})
    shown = {name: value for name, value in revised if name in Reviewed.model_fields}
    return Reviewed(
        **shown, removed=list(removed.values()), checked=sorted(checked & findings.keys())
    )


def _moved_cover(
    result: Result, kept: list[Finding], outline: Outline, area_px: int
) -> dict[str, float]:
    """A removed lesion was sound leaf, and any other removed region was background."""
    cover, labels = dict(result.cover or {}), {finding.id: finding.label for finding in kept}
    ground = (outline.names_of("background") or outline.label_names)[0]
    under_damage = next(iter(outline.names_of("host") if outline.disease else ()), ground)
    for finding in result.findings:
        beneath = under_damage if finding.label in outline.names_of("damage") else ground
        if finding.polygons and (label := labels.get(finding.id, beneath)) != finding.label:
            share = shapely.Polygon(finding.polygons[0], finding.polygons[1:]).area / area_px
            # Outlines are simplified, so a trace of a label's last region would stay.
            is_last = finding.label not in labels.values()
            share = cover[finding.label] if is_last else min(share, cover[finding.label])
            cover[finding.label], cover[label] = cover[finding.label] - share, cover[label] + share
    return {label: round(share, 6) for label, share in cover.items()}

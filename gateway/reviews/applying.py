"""From a result and its reviews to the reviewed result."""

import numpy as np
import shapely

from cropscout.boxes import iou
from cropscout.packs.manifest import Manifest
from cropscout.packs.pack import Pack
from cropscout.rpc.client import Clients

from ..analyses.facts import PhotoFacts
from ..analyses.results import Finding, Result, count_labels
from ..pipeline import grade
from .schemas import Review, Reviewed

SAME_IOU = 0.5


def apply_reviews(
    clients: Clients, pack: Pack, photo: PhotoFacts, result: Result, reviews: list[Review]
) -> Reviewed:
    """A review of an earlier result goes to the finding that is now in its place."""
    manifest, size = pack.manifest, (photo.width or 0, photo.height or 0)
    findings, removed, checked = {each.id: each for each in result.findings}, {}, set[str]()
    boxes, successors = (
        np.reshape([each.box for each in result.findings], (-1, 4)),
        dict[str, Finding](),
    )
    for review in reviews:
        if (finding := review.finding) is None:
            continue
        if review.pack != pack.digest and finding.id not in successors and len(boxes):
            overlaps = iou(boxes, np.array(finding.box))
            if overlaps.max() >= SAME_IOU:
                successors[finding.id] = result.findings[overlaps.argmax()]
        if successor := successors.get(finding.id):
            # To confirm that it is an insect says nothing against a species that is now named.
            is_outdated = finding.label in manifest.label_names and manifest.species
            finding = successor if is_outdated else finding.model_copy(update={"id": successor.id})
        findings[finding.id] = removed[finding.id] = finding
        (findings if review.action == "remove" else removed).pop(finding.id)
        checked.add(finding.id)

    kept = list(findings.values())
    revised = result.model_copy(update={"findings": kept})
    if result.counts is not None:
        revised.counts = count_labels(kept, manifest.counted_names)
    if result.cover:
        revised.cover = _moved_cover(result, kept, manifest, size[0] * size[1])
    if manifest.disease:
        certain = (f.model_copy(update={"score": 1}) if f.id in checked else f for f in kept)
        grade(
            clients, pack, revised, size, [f.as_detection() for f in certain], revised.cover or {}
        )
    shown = {name: value for name, value in revised if name in Reviewed.model_fields}
    return Reviewed(
        **shown, removed=list(removed.values()), checked=sorted(checked & findings.keys())
    )


def _moved_cover(
    result: Result, kept: list[Finding], manifest: Manifest, area_px: int
) -> dict[str, float]:
    """A removed lesion was sound leaf, and any other removed region was background."""
    cover, labels = dict(result.cover or {}), {finding.id: finding.label for finding in kept}
    ground = (manifest.names_of("background") or manifest.label_names)[0]
    under_damage = next(iter(manifest.names_of("host") if manifest.disease else ()), ground)
    for finding in result.findings:
        beneath = under_damage if finding.label in manifest.names_of("damage") else ground
        if finding.polygons and (label := labels.get(finding.id, beneath)) != finding.label:
            share = shapely.Polygon(finding.polygons[0], finding.polygons[1:]).area / area_px
            is_last = (
                finding.label not in labels.values()
            )  # outlines are simplified, so a trace would stay
            share = cover[finding.label] if is_last else min(share, cover[finding.label])
            cover[finding.label], cover[label] = cover[finding.label] - share, cover[label] + share
    return {label: round(share, 6) for label, share in cover.items()}

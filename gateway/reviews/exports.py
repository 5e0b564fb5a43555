"""Reviewed photos as data for `train`, and reviewed findings as examples for `teach`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from cropscout.packs.manifest import DEBRIS, UNKNOWN
from cropscout.sheets import write_sheet
from cropscout.v1.ingest_pb2 import CutPortraitsRequest, GetOriginalRequest

from ..analyses.models import AnalysisRecord
from ..analyses.results import Finding
from ..parts import GatewayParts

Files = Iterator[tuple[str, bytes]]


def reviewed(
    parts: GatewayParts, organization_id: str, where: sa.ColumnElement[bool]
) -> Iterator[AnalysisRecord]:
    """Those whose photo is still there, a few at a time, with no transaction left open."""
    rows = sa.select(AnalysisRecord).where(where, AnalysisRecord.reviewed.is_not(None))
    rows = rows.filter_by(pruned_at=None).order_by(AnalysisRecord.id).limit(20)
    last_id = ""
    while True:
        with parts.database.read(organization_id) as session:
            records = session.scalars(rows.where(AnalysisRecord.id > last_id)).all()
        if not records:
            return
        yield from records
        last_id = records[-1].id


def coco_files(parts: GatewayParts, records: Iterator[AnalysisRecord]) -> Files:
    """COCO has no kinds of damage, so those go in a table beside it, as `train` reads them."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, int] = {}
    kinds: dict[str, set[str]] = {}
    for number, record in enumerate(records, 1):
        photo, result = record.photo, record.reviewed
        assert result
        name = f"images/{record.id}.{str(photo.media_type).removeprefix('image/')}"
        request = GetOriginalRequest(photo=record.source.stored)
        yield name, parts.clients.ingest.GetOriginal(request).content
        size = {"width": photo.width, "height": photo.height}
        images.append({"id": number, "file_name": name, **size})
        kinds[name] = {finding.kind for finding in result.findings if finding.kind}
        for finding in result.findings:
            category = categories.setdefault(finding.label, len(categories) + 1)
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": category}
            is_unchecked = finding.id not in result.checked
            annotations.append(ids | _coco_shape(finding) | {"model_labelled": is_unchecked})
    listed = [{"id": number, "name": name} for name, number in categories.items()]
    document = {"images": images, "annotations": annotations, "categories": listed}
    yield "annotations.json", json.dumps(document).encode()
    if seen := sorted(set().union(*kinds.values())):
        rows = ([name, *(int(kind in own) for kind in seen)] for name, own in kinds.items())
        yield "grades.csv", write_sheet([["file", *seen], *rows])


def _coco_shape(finding: Finding) -> dict[str, Any]:
    """COCO has no holes either, so each is joined to the outline by a cut of no width."""
    (x0, y0, x1, y1), rings = finding.box, finding.polygons or []
    corners = [corner for ring in rings for corner in (*ring, ring[0], rings[0][0])]
    return {
        "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
        "area": round((x1 - x0) * (y1 - y0), 1),
        "segmentation": [[n for corner in corners for n in corner]] if rings else [],
        "iscrowd": 0,
    }


def crop_files(parts: GatewayParts, records: Iterator[AnalysisRecord]) -> Files:
    """Only what a person checked. A finding that is just an insect, of no species, is left out."""
    for record in records:
        if (result := record.reviewed) is None:
            continue
        labels = parts.library.outline(record.pack.reference).labels
        unnamed = {UNKNOWN, *(label.name for label in labels if label.latin == "Insecta")}
        checked = (finding for finding in result.findings if finding.id in result.checked)
        chosen = [(finding.label, finding) for finding in checked if finding.label not in unnamed]
        chosen += [(DEBRIS, finding) for finding in result.removed]
        if chosen:
            boxes = [finding.as_detection().box for _, finding in chosen]
            reply = parts.clients.ingest.CutPortraits(
                CutPortraitsRequest(photo=record.source, boxes=boxes)
            )
            for (label, finding), portrait in zip(chosen, reply.portraits, strict=True):
                yield f"{_folder_for(label)}/{record.id}-{finding.id}.jpg", portrait


def _folder_for(label: str) -> str:
    """Safe on any system. `teach` undoes the escapes."""
    return re.sub(r'[%/\\:*?"<>|]|^[. ]|[. ]$', lambda found: f"%{ord(found[0]):02X}", label)

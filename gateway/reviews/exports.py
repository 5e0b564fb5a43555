"""Reviewed photos as data for `train`, and reviewed findings as examples for `teach`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from cropscout.packs.manifest import DEBRIS, UNKNOWN
from cropscout.v1.ingest_pb2 import CutPortraitsRequest, GetOriginalRequest

from ..analyses.models import AnalysisRecord
from ..parts import GatewayParts

Files = Iterator[tuple[str, bytes]]


def reviewed(
    parts: GatewayParts, organization_id: str, where: sa.ColumnElement[bool]
) -> Iterator[AnalysisRecord]:
    """Those whose photo is still there, a few at a time, with no transaction left open."""
    rows = (
        sa.select(AnalysisRecord)
        .where(where, AnalysisRecord.reviewed.is_not(None))
        .filter_by(pruned_at=None)
    )
    last_id = ""
    while True:
        with parts.database.read(organization_id) as session:
            batch = rows.where(AnalysisRecord.id > last_id).order_by(AnalysisRecord.id).limit(20)
            records = session.scalars(batch).all()
        if not records:
            return
        yield from records
        last_id = records[-1].id


def coco_files(parts: GatewayParts, records: Iterator[AnalysisRecord]) -> Files:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, int] = {}
    for number, record in enumerate(records, 1):
        photo, result = record.photo, record.reviewed
        name = f"images/{record.id}.{str(photo.media_type).removeprefix('image/')}"
        yield (
            name,
            parts.clients.ingest.GetOriginal(
                GetOriginalRequest(photo=record.source.stored)
            ).content,
        )
        images.append(
            {"id": number, "file_name": name, "width": photo.width, "height": photo.height}
        )
        for finding in result.findings if result else ():
            x0, y0, x1, y1 = finding.box
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": categories.setdefault(finding.label, len(categories) + 1),
                    "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
                    "area": round((x1 - x0) * (y1 - y0), 1),
                    "segmentation": [
                        [n for xy in ring for n in xy] for ring in (finding.polygons or ())[:1]
                    ],
                    "iscrowd": 0,
                    "model_labelled": bool(result and finding.id not in result.checked),
                }
            )
    listed = [{"id": number, "name": name} for name, number in categories.items()]
    yield (
        "annotations.json",
        json.dumps({"images": images, "annotations": annotations, "categories": listed}).encode(),
    )


def crop_files(parts: GatewayParts, records: Iterator[AnalysisRecord]) -> Files:
    """Only what a person checked. A finding that is just an insect, of no species, is left out."""
    for record in records:
        if (result := record.reviewed) is None:
            continue
        labels = parts.library.outline(record.pack.reference).labels
        unnamed = {UNKNOWN, *(label.name for label in labels if label.latin == "Insecta")}
        chosen = [
            (f.label, f)
            for f in result.findings
            if f.id in result.checked and f.label not in unnamed
        ]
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

"""What a pack says of a photo."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, field_validator
from pydantic.json_schema import SkipJsonSchema

from cropscout.v1 import grader_pb2
from cropscout.v1.common_pb2 import Box, Detection, Ring

from ..fields.layout import Area
from ..messages import FromMessage, Rounded


class Caution(FromMessage):
    code: str = Field(
        description="too_dark, blurred, featureless, wrong_subject, clock_implausible "
        "or not_analysed"
    )
    message: str


class Finding(BaseModel):
    id: str = Field(description="Unique within the analysis, earlier results included")
    label: str
    score: float
    box: list[float] = Field(
        min_length=4, max_length=4, description="x0, y0, x1, y1 in the upright, full-size photo"
    )
    polygons: list[list[tuple[float, float]]] | None = Field(
        None, description="Of a region: its outline and then its holes, each as x, y corners"
    )
    kind: str | None = Field(None, description="Of damage, where the pack tells kinds apart")
    species_score: float | None = Field(None, description="Null if it was not compared")

    @property
    def certainty(self) -> float:
        return self.score if self.species_score is None else min(self.score, self.species_score)

    def as_detection(self) -> Detection:
        x0, y0, x1, y1 = self.box
        return Detection(
            box=Box(x0=x0, y0=y0, x1=x1, y1=y1),
            label=self.label,
            score=self.score,
            polygons=[Ring(xy=chain.from_iterable(ring)) for ring in self.polygons or ()],
            kind=self.kind or "",
        )


_CORNERS = attrgetter("x0", "y0", "x1", "y1")
_FINDINGS = TypeAdapter(list[Finding])


def as_findings(detections: Sequence[Detection], id_prefix: str) -> list[Finding]:
    """All at once, since a board has hundreds."""
    corners = np.round([_CORNERS(found.box) for found in detections], 1).tolist()
    scores = np.round([found.score for found in detections], 4).tolist()
    rows = []
    for number, (found, box, score) in enumerate(zip(detections, corners, scores, strict=True), 1):
        row = {"id": f"{id_prefix}-{number}", "label": found.label, "score": score, "box": box}
        if rings := found.polygons:
            row["polygons"] = [np.reshape(each.xy[:], (-1, 2)).round(1).tolist() for each in rings]
        if kind := found.kind:
            row["kind"] = kind
        if found.HasField("species_score"):
            row["species_score"] = round(found.species_score, 4)
        rows.append(row)
    return _FINDINGS.validate_python(rows)


class Diagnosis(FromMessage):
    label: str = Field(description="A label or kind of the pack, healthy, or unsure")
    evidence: dict[str, Rounded] = Field(description="Each kind of damage found, by its share")


class Severity(FromMessage):
    percent: Rounded = Field(description="Lesion area: from a mask, or the union of boxes")
    of: Literal["leaf", "frame"] = Field(description="What the percentage is a share of")
    lesions: int
    grade: int | None = Field(None, description="Null if no scale fits what was measured")
    scale: str | None = None

    def as_message(self) -> grader_pb2.Severity:
        return grader_pb2.Severity(**dict(self))


class Location(FromMessage):
    markers: list[str] = Field(description="The codes read; with a field, only registered ones")
    source: Literal["marker", "overlap", "gps", "zone"] | None = Field(
        None, description="Null if the frame is unplaced"
    )
    geometry: Area | None = Field(None, description="The frame's footprint")
    zone: str | None = None
    uncertainty_m: Rounded | None = None
    scale_source: str | None = None
    heading_source: str | None = None
    reason: str | None = Field(None, description="Why it has no footprint, or what is odd")

    @field_validator("geometry", mode="before")
    @classmethod
    def _parse(cls, geometry: object) -> object:
        return json.loads(geometry) if isinstance(geometry, str) else geometry


# What a service found in the pixels for later matching. It is stored, but not shown.
Reading = Annotated[SkipJsonSchema[bytes], Field(exclude=True, repr=False)]


class Result(BaseModel):
    """What a pack said of a photo."""

    findings: list[Finding]
    counts: dict[str, int] | None
    cover: dict[str, float] | None = None
    diagnosis: Diagnosis | None = None
    severity: Severity | None = None
    location: Location | None = None
    warnings: list[Caution]
    reading: Reading = b""


def count_labels(findings: Iterable[Finding], labels: Iterable[str]) -> dict[str, int]:
    """With a zero for each of `labels` that none has."""
    return dict.fromkeys(labels, 0) | Counter(finding.label for finding in findings)

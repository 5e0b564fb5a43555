"""The analysis as users see it, from REST and from `analyze --json`."""

import json
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum
from itertools import chain
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from cropscout.errors import Code, CropScoutError
from cropscout.packs.pack import Pack
from cropscout.v1 import grader_pb2
from cropscout.v1.common_pb2 import Box, Detection, Ring
from cropscout.v1.ingest_pb2 import PhotoInfo

from ..fields.layout import Area
from ..inputs import FieldOfView, Height, Request
from ..messages import FromMessage, Rounded

EARLIEST_PLAUSIBLE = datetime(2001, 1, 1, tzinfo=UTC)  # clocks reset to 1970, 1980 or 2000
CLOCK_TOLERANCE = timedelta(days=1)  # a clock in the wrong zone is not a broken one


def printable(name: str, limit: int | None = 255) -> str:
    """A file name without the control characters and stray bytes that no output can carry."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", name[:limit])


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Caution(FromMessage):
    code: str = Field(
        description="too_dark, blurred, featureless, wrong_subject or clock_implausible"
    )
    message: str


class Failure(BaseModel):
    code: Code
    message: str

    @classmethod
    def of(cls, error: CropScoutError) -> Self:
        return cls(code=error.code, message=error.message)


class PackUsed(BaseModel):
    name: str
    version: str
    digest: str

    @classmethod
    def of(cls, pack: Pack) -> Self:
        return cls(name=pack.manifest.name, version=pack.manifest.version, digest=pack.digest)


class Position(FromMessage):
    latitude: float
    longitude: float


class GivenPose(Request):
    """What the user knows of a camera that looked straight down. It wins over the metadata."""

    height_m: Height | None = None
    fov_deg: FieldOfView | None = None
    heading_deg: float | None = Field(
        None, ge=-360, le=360, description="Of the frame's top, clockwise from north"
    )


class Pose(FromMessage):
    height_m: Rounded | None = None
    height_source: Literal["relative_altitude", "given"] | None = None
    heading_deg: Rounded | None = None
    heading_source: Literal["gimbal", "aircraft", "compass", "given"] | None = None
    heading_doubt_deg: Rounded | None = None
    pitch_deg: Rounded | None = Field(None, description="Straight down is -90")
    fov_deg: Rounded | None = None


class PhotoFacts(BaseModel):
    """REST always gives hash, type, size and time. The CLI gives only a bad file's name."""

    name: str
    sha256: str | None = None
    media_type: str | None = None
    width: int | None = Field(None, description="Of the upright photo")
    height: int | None = None
    taken_at: datetime | None = None
    time_source: Literal["given", "exif", "arrival"] | None = None
    position: Position | None = Field(None, description="WGS 84, from EXIF")
    camera: str | None = None
    pose: Pose | None = Field(None, description="From EXIF and DJI's XMP")
    given_pose: GivenPose | None = None

    @classmethod
    def of(
        cls, name: str, info: PhotoInfo, zone: tzinfo | None, given: datetime | None = None
    ) -> Self:
        """A time without an offset is read in `zone`, or else in the machine's own."""
        source: Literal["given", "exif", "arrival"]
        if given:
            taken_at, source = given, "given"
        elif info.taken_at:
            taken_at, source = datetime.fromisoformat(info.taken_at), "exif"
        else:
            taken_at, source = datetime.now(zone).replace(microsecond=0), "arrival"
        if taken_at.tzinfo is None:
            # Platforms know their offset only for ordinary years.
            ordinary = taken_at if 1971 < taken_at.year < 3000 else datetime.now()
            local = ordinary.replace(tzinfo=zone) if zone else ordinary.astimezone()
            taken_at = taken_at.replace(tzinfo=timezone(local.utcoffset() or timedelta(0)))
        return cls(
            name=name,
            sha256=info.sha256,
            media_type=info.media_type,
            width=info.width,
            height=info.height,
            taken_at=taken_at,
            time_source=source,
            position=Position.read(info.position) if info.HasField("position") else None,
            camera=info.camera or None,
            pose=Pose.read(info.pose) if info.HasField("pose") else None,
        )

    def clock_cautions(self, arrived_at: datetime) -> list[Caution]:
        if not self.taken_at or EARLIEST_PLAUSIBLE <= self.taken_at <= arrived_at + CLOCK_TOLERANCE:
            return []
        message = (
            f"The photo's date, {self.taken_at.date()}, is unlikely: check the camera's clock."
        )
        return [Caution(code="clock_implausible", message=message)]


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

    @classmethod
    def of(cls, identifier: str, found: Detection) -> Self:
        box = found.box
        rings = [np.reshape(ring.xy[:], (-1, 2)).round(1).tolist() for ring in found.polygons]
        return cls(
            id=identifier,
            label=found.label,
            score=round(found.score, 4),
            box=[round(box.x0, 1), round(box.y0, 1), round(box.x1, 1), round(box.y1, 1)],
            polygons=rings or None,
            kind=found.kind or None,
        )

    def as_detection(self) -> Detection:
        x0, y0, x1, y1 = self.box
        return Detection(
            box=Box(x0=x0, y0=y0, x1=x1, y1=y1),
            label=self.label,
            score=self.score,
            polygons=[Ring(xy=chain.from_iterable(ring)) for ring in self.polygons or ()],
            kind=self.kind or "",
        )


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


class EarlierResult(Result):
    pack: PackUsed
    replaced_at: datetime


class Analysis(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    id: str
    status: Status
    pack: PackUsed
    photo: PhotoFacts
    trap: None = None
    survey: str | None = None
    hill: str | None = None
    external_id: str | None = None
    findings: list[Finding] | None = Field(None, description="Null unless the status is done")
    counts: dict[str, int] | None = Field(None, description="Every label of the pack, zeros too")
    new_counts: None = None
    diagnosis: Diagnosis | None = None
    severity: Severity | None = Field(None, description="Null for a photo with a doubtful picture")
    cover: dict[str, float] | None = Field(None, description="Each label's share of the frame")
    location: Location | None = Field(None, description="From this frame alone, when analysed")
    warnings: list[Caution] = []
    error: Failure | None = None
    pruned_at: datetime | None = Field(None, description="When retention deleted the photo")
    created_at: datetime
    updated_at: datetime
    reading: Reading = b""

    def with_result(self, result: Result | None) -> Self:
        warnings = self.photo.clock_cautions(self.created_at) + (result.warnings if result else [])
        return self.model_copy(update=dict(result or ()) | {"warnings": warnings})

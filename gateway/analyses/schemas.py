"""The analysis as users see it, from REST and from `analyze --json`."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from cropscout.errors import Code, CropScoutError
from cropscout.packs.pack import Pack
from cropscout.v1.common_pb2 import Box, Detection
from cropscout.v1.ingest_pb2 import PhotoInfo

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


class Caution(BaseModel):
    code: str = Field(description="too_dark, blurred, featureless or clock_implausible")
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


class Position(BaseModel):
    latitude: float
    longitude: float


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
        position = Position.model_validate(info.position, from_attributes=True)
        return cls(
            name=name,
            sha256=info.sha256,
            media_type=info.media_type,
            width=info.width,
            height=info.height,
            taken_at=taken_at,
            time_source=source,
            position=position if info.HasField("position") else None,
            camera=info.camera or None,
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
    polygons: None = None

    def as_detection(self) -> Detection:
        x0, y0, x1, y1 = self.box
        return Detection(box=Box(x0=x0, y0=y0, x1=x1, y1=y1), label=self.label, score=self.score)


class Result(BaseModel):
    """What a pack said of a photo."""

    findings: list[Finding]
    counts: dict[str, int]
    warnings: list[Caution]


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
    survey: None = None
    external_id: str | None = None
    findings: list[Finding] | None = Field(None, description="Null unless the status is done")
    counts: dict[str, int] | None = Field(None, description="Every label of the pack, zeros too")
    new_counts: None = None
    severity: None = None
    cover: None = None
    location: None = None
    warnings: list[Caution] = []
    error: Failure | None = None
    pruned_at: datetime | None = Field(None, description="When retention deleted the photo")
    created_at: datetime
    updated_at: datetime

    def with_result(self, result: Result | None) -> Self:
        warnings = self.photo.clock_cautions(self.created_at) + (result.warnings if result else [])
        return self.model_copy(update=dict(result or ()) | {"warnings": warnings})

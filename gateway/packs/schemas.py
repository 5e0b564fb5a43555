from datetime import datetime

from pydantic import Field

from cropscout.grades import MAX_GRADE
from cropscout.packs.manifest import Manifest
from cropscout.packs.outline import VERSION_PATTERN

from ..analyses.schemas import PackUsed
from ..inputs import File, Name, Request


class PackVersion(PackUsed):
    description: str
    current: bool = Field(description="Whether new analyses of this name use it")
    shipped: bool = False
    updated_at: datetime | None = Field(None, description="Null for a shipped pack")


class PackDetails(PackVersion):
    manifest: Manifest
    card: str = Field(description="Markdown")


class PackForm(Request):
    pack: File = Field(description="A ZIP archive of the pack's folder")


class VersionChoice(Request):
    version: str = Field(pattern=VERSION_PATTERN, examples=["1"])


class GradedSample(Request):
    analyses: list[Name] = Field(min_length=1, description="Of one photo, or of a survey's hills")
    grade: int = Field(ge=0, le=MAX_GRADE)


class CalibrationRequest(Request):
    samples: list[GradedSample]
    version: str | None = Field(None, pattern=VERSION_PATTERN, description="By default 1-c1 for 1")

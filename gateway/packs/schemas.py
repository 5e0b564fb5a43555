from datetime import datetime

from pydantic import BaseModel, Field

from cropscout.packs.manifest import VERSION_PATTERN, Manifest

from ..analyses.schemas import PackUsed


class PackVersion(PackUsed):
    description: str
    current: bool = Field(description="Whether new analyses of this name use it")
    shipped: bool = False
    updated_at: datetime | None = Field(None, description="Null for a shipped pack")


class PackDetails(PackVersion):
    manifest: Manifest
    card: str = Field(description="Markdown")


class VersionChoice(BaseModel):
    version: str = Field(pattern=VERSION_PATTERN, examples=["1"])

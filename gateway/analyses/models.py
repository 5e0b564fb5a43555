from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from cropscout.v1.common_pb2 import PhotoSource, StoredPhoto

from ..database import JsonOf, Owned, Record
from .schemas import Analysis, Failure, PackUsed, PhotoFacts, Result, Status

UNFINISHED = (Status.QUEUED, Status.RUNNING)
_SHOWN = [
    "id",
    "status",
    "pack",
    "photo",
    "survey",
    "hill",
    "external_id",
    "error",
    "pruned_at",
    "created_at",
    "updated_at",
]


class AnalysisRecord(Owned, Record):
    __tablename__ = "analyses"
    __table_args__ = (
        sa.UniqueConstraint("organization_id", "sha256", "subject"),
        sa.Index(None, "organization_id", "created_at", "id"),
        sa.Index(None, "organization_id", "updated_at"),
        sa.Index(None, "organization_id", "external_id"),
        sa.Index(None, "status", "turn"),
    )

    sha256: Mapped[str]
    subject: Mapped[str]  # what the photo was sent for, as "pack/NAME" or "survey/ID"
    survey: Mapped[str | None] = mapped_column(sa.ForeignKey("surveys.id"), index=True)
    hill: Mapped[str | None]
    status: Mapped[str]
    photo: Mapped[PhotoFacts] = mapped_column(JsonOf(PhotoFacts))
    pack: Mapped[PackUsed] = mapped_column(JsonOf(PackUsed))
    external_id: Mapped[str | None]
    result: Mapped[Result | None] = mapped_column(JsonOf(Result))
    reading: Mapped[bytes] = mapped_column(default=b"", deferred=True)
    error: Mapped[Failure | None] = mapped_column(JsonOf(Failure))
    pruned_at: Mapped[datetime | None]

    # The record is also its own job: see queue.py.
    queued_at: Mapped[datetime]
    due_at: Mapped[datetime]  # when a queued job may start, or a running one's lease ends
    turn: Mapped[int] = mapped_column(sa.BigInteger)
    attempts: Mapped[int]
    lease: Mapped[str | None]
    trace: Mapped[dict[str, str]] = mapped_column(sa.JSON)

    @property
    def source(self) -> PhotoSource:
        return PhotoSource(
            stored=StoredPhoto(organization=self.organization_id, sha256=self.sha256)
        )

    def present(self, reading: bytes = b"") -> Analysis:
        shown = {name: getattr(self, name) for name in _SHOWN}
        analysis = Analysis.model_validate(shown).with_result(self.result)
        analysis.reading = reading
        return analysis


class EarlierResultRecord(Owned, Record):
    __tablename__ = "earlier_results"

    analysis_id: Mapped[str] = mapped_column(
        sa.ForeignKey("analyses.id", ondelete="CASCADE"), index=True
    )
    pack: Mapped[PackUsed] = mapped_column(JsonOf(PackUsed))
    result: Mapped[Result] = mapped_column(JsonOf(Result))


class PhotoHold(Owned, Record):
    """Keeps a photo's bytes until a time. After it they go, unless an analysis uses them."""

    __tablename__ = "photo_holds"

    sha256: Mapped[str]
    until: Mapped[datetime]

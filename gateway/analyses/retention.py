"""When a photo's bytes leave the store.

The store and the database share no transaction. So an upload puts a hold on the bytes before it
stores them, a deletion leaves an expired hold, and `sweep` alone removes bytes: those under an
expired hold that no analysis and no other hold needs. A crash at any point loses and leaks nothing.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from cropscout.v1.common_pb2 import StoredPhoto
from cropscout.v1.ingest_pb2 import DeletePhotoRequest

from ..accounts.service import lock_organization
from ..database import EVERYONE, now
from ..parts import GatewayParts
from ..work.status import UNFINISHED
from .models import AnalysisRecord, PhotoHold

UPLOAD_HOLD = timedelta(minutes=10)  # well past the deadline of a call to ingest
BATCH = 200
_lift = (
    sa.delete(PhotoHold)
    .filter_by(id=sa.bindparam("hold"))
    .execution_options(synchronize_session=False)
)


def hold(session: Session, organization_id: str, sha256: str, time: timedelta) -> PhotoHold:
    photo_hold = PhotoHold(organization_id=organization_id, sha256=sha256, until=now() + time)
    session.add(photo_hold)
    return photo_hold


def lift(session: Session, photo_hold: PhotoHold) -> None:
    session.execute(_lift, {"hold": photo_hold.id})


def delete_analyses(session: Session, organization_id: str, **which: str) -> None:
    """The next sweep removes their photos."""
    gone = sa.delete(AnalysisRecord).filter_by(**which).returning(AnalysisRecord.sha256)
    for sha256 in session.scalars(gone).all():
        hold(session, organization_id, sha256, timedelta(0))


def release(parts: GatewayParts, photo_hold: PhotoHold) -> None:
    with parts.database.write(photo_hold.organization_id) as session:
        lock_organization(session, photo_hold.organization_id)
        lift(session, photo_hold)
        sha256 = photo_hold.sha256
        holds = sa.select(PhotoHold.id).filter_by(sha256=sha256).where(PhotoHold.until > now())
        users = sa.select(AnalysisRecord.id).filter_by(sha256=sha256, pruned_at=None)
        if not session.scalar(holds.limit(1)) and not session.scalar(users.limit(1)):
            photo = StoredPhoto(organization=photo_hold.organization_id, sha256=sha256)
            parts.clients.ingest.DeletePhoto(DeletePhotoRequest(photo=photo))


def sweep(parts: GatewayParts) -> None:
    while True:
        with parts.database.read(EVERYONE) as session:
            expired = sa.select(PhotoHold).where(PhotoHold.until <= now()).limit(BATCH)
            holds = session.scalars(expired).all()
        if not holds:
            return
        for photo_hold in holds:
            release(parts, photo_hold)


def prune(parts: GatewayParts, before: datetime, dry_run: bool = False) -> int:
    """Remove the photos of finished analyses last queued before a time, and keep their results."""
    old = sa.select(AnalysisRecord).where(
        AnalysisRecord.queued_at < before,
        AnalysisRecord.pruned_at.is_(None),
        AnalysisRecord.status.not_in(UNFINISHED),
    )
    if dry_run:
        with parts.database.read(EVERYONE) as session:
            return session.scalar(sa.select(sa.func.count()).select_from(old.subquery())) or 0
    count, last_id = 0, ""
    while True:
        batch = old.where(AnalysisRecord.id > last_id).order_by(AnalysisRecord.id).limit(BATCH)
        with parts.database.write(EVERYONE) as session:
            records = session.scalars(batch.with_for_update()).all()
            for record in records:
                record.pruned_at = now()
                hold(session, record.organization_id, record.sha256, timedelta(0))
        sweep(parts)
        if not records:
            return count
        count, last_id = count + len(records), records[-1].id

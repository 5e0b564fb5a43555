"""Accept, find, re-analyse and delete analyses."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from cropscout.errors import Code, CropScoutError
from cropscout.v1.ingest_pb2 import PhotoInfo, StorePhotoRequest

from ..accounts.service import lock_organization
from ..database import find
from ..packs.service import current_pack
from ..parts import GatewayParts
from . import queue, retention
from .models import UNFINISHED, AnalysisRecord, EarlierResultRecord, PhotoHold
from .schemas import GivenPose, PhotoFacts, Status
from .subjects import subject_of


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes
    pack: str | None = None
    survey: str | None = None
    hill: str | None = None
    taken_at: datetime | None = None
    external_id: str | None = None
    pose: GivenPose | None = None


def accept(
    parts: GatewayParts, organization_id: str, upload: Upload
) -> tuple[AnalysisRecord, bool]:
    """Returns the analysis once it and its photo are durable, and whether it is new."""
    sha256 = hashlib.sha256(upload.content).hexdigest()
    with parts.database.write(organization_id) as session:
        lock_organization(session, organization_id)
        subject = subject_of(session, upload.pack, upload.survey, upload.hill)
        same = sa.select(AnalysisRecord).filter_by(sha256=sha256, subject=subject.key)
        record = session.scalar(same)
        if record and record.status != Status.FAILED and not record.pruned_at:
            return _resent(record, upload), False
        queue.check_backlog(session, parts.settings.max_backlog)
        photo_hold = retention.hold(session, organization_id, sha256, retention.UPLOAD_HOLD)

    info = _store(parts, photo_hold, upload)
    with parts.database.write(organization_id) as session:
        lock_organization(session, organization_id)
        session.execute(sa.delete(PhotoHold).filter_by(id=photo_hold.id))
        if record := session.scalar(same.with_for_update()):
            record.pruned_at = None
            if record.status == Status.FAILED:
                queue.enqueue(session, record, subject.pack)
            return _resent(record, upload), False
        subject.check_room(session)
        zone = subject.zone or parts.settings.timezone
        photo = PhotoFacts.of(upload.name, info, zone, upload.taken_at)
        photo.given_pose = upload.pose
        record = AnalysisRecord(
            sha256=sha256,
            subject=subject.key,
            survey=upload.survey,
            hill=upload.hill,
            photo=photo,
            external_id=upload.external_id,
        )
        queue.enqueue(session, record, subject.pack)
        return record, True


def _resent(record: AnalysisRecord, upload: Upload) -> AnalysisRecord:
    if upload.hill not in (None, record.hill):
        place = f"as hill {record.hill}" if record.hill else "with no hill"
        message = f"this photo is already in the survey {place}; to move it, delete {record.id}"
        raise CropScoutError(Code.CONFLICT, message)
    return record


def get(parts: GatewayParts, organization_id: str, analysis_id: str) -> AnalysisRecord:
    with parts.database.read(organization_id) as session:
        return find(session, AnalysisRecord, analysis_id)


def with_photo(record: AnalysisRecord) -> AnalysisRecord:
    if record.pruned_at:
        raise CropScoutError(Code.PHOTO_PRUNED, "the photo was pruned; send it again to restore it")
    return record


def reanalyse(parts: GatewayParts, organization_id: str, analysis_id: str) -> AnalysisRecord:
    """With the current version of its pack. Nothing happens if that made the result it has."""
    with parts.database.write(organization_id) as session:
        record = with_photo(find(session, AnalysisRecord, analysis_id, lock=True))
        pack = current_pack(session, record.pack.name)
        if pack == record.pack and record.status != Status.FAILED:
            return record
        if record.status in UNFINISHED:
            raise CropScoutError(Code.CONFLICT, f"the analysis is still {record.status}")
        queue.check_backlog(session, parts.settings.max_backlog)
        if record.result:
            earlier = EarlierResultRecord(
                analysis_id=record.id, pack=record.pack, result=record.result
            )
            session.add(earlier)
        queue.enqueue(session, record, pack)
        return record


def delete(parts: GatewayParts, organization_id: str, analysis_id: str) -> None:
    with parts.database.write(organization_id) as session:
        record = find(session, AnalysisRecord, analysis_id, lock=True)
        session.delete(record)
        photo_hold = retention.hold(session, organization_id, record.sha256, timedelta(0))
    with suppress(CropScoutError):  # the next sweep finishes it
        retention.release(parts, photo_hold)


def _store(parts: GatewayParts, photo_hold: PhotoHold, upload: Upload) -> PhotoInfo:
    request = StorePhotoRequest(organization=photo_hold.organization_id, content=upload.content)
    try:
        return parts.clients.ingest.StorePhoto(request).info
    except CropScoutError as error:
        if error.code != Code.UNAVAILABLE:  # otherwise the bytes may yet arrive, so the hold stays
            with suppress(CropScoutError):
                retention.release(parts, photo_hold)
        raise CropScoutError(error.code, f"{upload.name}: {error}") from error

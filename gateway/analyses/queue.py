"""Durable work. An analysis is its own job, so the two can never disagree.

A worker takes a job under a lease and renews it while it lives. When a lease runs out, any gateway
puts the job back. Only the current lease can write a result, so there is exactly one.
"""

import random
from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from cropscout.errors import Code, CropScoutError
from cropscout.observability import context as tracing
from cropscout.observability.metrics import ANALYSES

from ..database import EVERYONE, Database, new_id, now
from .models import UNFINISHED, AnalysisRecord
from .schemas import Failure, PackUsed, Result, Status

MAX_ATTEMPTS = 5
# A pack has run before it is used, so "invalid" here may be a runtime short of memory.
_WORTH_RETRYING = {Code.UNAVAILABLE, Code.INTERNAL, Code.STORAGE_FULL, Code.PACK_INVALID}
_unfinished = AnalysisRecord.status.in_(UNFINISHED)
# Through the bare table, which no organization's scope narrows.
_all = AnalysisRecord.__table__.c
_front = sa.select(sa.func.min(_all.turn)).where(_all.status == Status.QUEUED)


def check_backlog(session: Session, limit: int) -> None:
    backlog = session.scalar(sa.select(sa.func.count(AnalysisRecord.id)).where(_unfinished))
    if (backlog or 0) >= limit:
        raise CropScoutError(Code.TOO_BUSY, f"your organization has {limit} photos waiting")


def enqueue(session: Session, record: AnalysisRecord, pack: PackUsed) -> None:
    """Behind the organization's own backlog, but not behind that of others."""
    own_last = session.scalar(sa.select(sa.func.max(AnalysisRecord.turn)).where(_unfinished))
    record.turn = max(own_last or 0, session.scalar(_front) or 0) + 1
    record.status, record.pack, record.result, record.error = Status.QUEUED, pack, None, None
    record.queued_at = record.due_at = now()
    record.attempts, record.lease, record.trace = 0, None, tracing.carrier()
    session.add(record)
    session.flush()


def claim(database: Database, lease_time: timedelta) -> AnalysisRecord | None:
    with database.write(EVERYONE) as session:
        record = session.scalar(_due(Status.QUEUED).order_by(AnalysisRecord.turn).limit(1))
        if record:
            record.status, record.lease, record.due_at = (
                Status.RUNNING,
                new_id(),
                now() + lease_time,
            )
            record.attempts += 1
        return record


def renew(database: Database, leases: Collection[str], lease_time: timedelta) -> None:
    held = sa.update(AnalysisRecord).where(_unfinished, AnalysisRecord.lease.in_(leases))
    with database.write(EVERYONE) as session:
        session.execute(
            held.values(due_at=now() + lease_time, updated_at=AnalysisRecord.updated_at)
        )


def finish(database: Database, job: AnalysisRecord, outcome: Result | CropScoutError) -> None:
    """Does nothing if the analysis was deleted, or has passed to another worker."""
    still_ours = sa.select(AnalysisRecord).filter_by(id=job.id, lease=job.lease).with_for_update()
    with database.write(EVERYONE) as session:
        if (record := session.scalar(still_ours)) is None:
            return
        _settle(record, outcome)
    _count(record)


def recover(database: Database) -> int:
    """Take jobs back from workers that stopped renewing their leases."""
    with database.write(EVERYONE) as session:
        abandoned = session.scalars(_due(Status.RUNNING)).all()
        for record in abandoned:
            _settle(record, CropScoutError(Code.INTERNAL, "its worker stopped while analysing it"))
    for record in abandoned:
        _count(record)
    return len(abandoned)


def depth_and_oldest(database: Database) -> tuple[int, datetime | None]:
    figures = sa.select(sa.func.count(), sa.func.min(AnalysisRecord.queued_at)).where(_unfinished)
    with database.read(EVERYONE) as session:
        depth, oldest = session.execute(figures).one()
    return depth, oldest


def _due(status: Status) -> sa.Select[AnalysisRecord]:
    due = sa.select(AnalysisRecord).filter_by(status=status).where(AnalysisRecord.due_at <= now())
    return due.with_for_update(skip_locked=True)


def _settle(record: AnalysisRecord, outcome: Result | CropScoutError) -> None:
    record.lease = None
    if isinstance(outcome, Result):
        record.status, record.result, record.reading = Status.DONE, outcome, outcome.reading
    elif outcome.code not in _WORTH_RETRYING:
        record.status, record.error = Status.FAILED, Failure.of(outcome)
    elif record.attempts >= MAX_ATTEMPTS:
        message = f"gave up after {record.attempts} attempts: {outcome}"
        record.status, record.error = Status.FAILED, Failure(code=outcome.code, message=message)
    else:
        # At random, so that a photo which crashes its worker does not take the same others with it.
        delay = timedelta(seconds=random.uniform(0, 2**record.attempts))
        record.status, record.due_at = Status.QUEUED, now() + delay


def _count(record: AnalysisRecord) -> None:
    ANALYSES.labels("retried" if record.status == Status.QUEUED else record.status).inc()

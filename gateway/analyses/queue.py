"""The queue of analyses: whose turn it is, and how each attempt ends."""

import logging
import random
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session, undefer

from cropscout.errors import Code, CropScoutError
from cropscout.observability import context as tracing
from cropscout.observability.metrics import ANALYSES

from ..database import EVERYONE, Database, now
from ..parts import GatewayParts
from ..reviews.service import reapply
from ..webhooks.events import announce
from ..work import leases
from ..work.status import UNFINISHED, Status
from . import changes
from .models import IS_UNFINISHED, AnalysisRecord
from .results import Result
from .schemas import Failure, PackUsed

log = logging.getLogger(__name__)
MAX_ATTEMPTS = 5
# A pack has run before it is used, so "invalid" here may be a runtime short of memory.
_WORTH_RETRYING = {Code.UNAVAILABLE, Code.INTERNAL, Code.STORAGE_FULL, Code.PACK_INVALID}
# Through the bare table, which no organization's scope narrows.
_all = AnalysisRecord.__table__.alias().c
_front = sa.select(sa.func.min(_all.turn)).where(_all.status == Status.QUEUED)
_own_last_and_front = sa.select(sa.func.max(AnalysisRecord.turn), _front.scalar_subquery()).where(
    IS_UNFINISHED
)
_backlog = sa.select(sa.func.count(AnalysisRecord.turn)).where(IS_UNFINISHED)


def check_backlog(session: Session, limit: int) -> None:
    if session.scalars(_backlog).one() >= limit:
        raise CropScoutError(Code.TOO_BUSY, f"your organization has {limit} photos waiting")


def enqueue(session: Session, record: AnalysisRecord, pack: PackUsed) -> None:
    """Behind the organization's own backlog, but not behind that of others."""
    record.turn = max(turn or 0 for turn in session.execute(_own_last_and_front).one()) + 1
    record.status, record.pack, record.pack_name = Status.QUEUED, pack, pack.name
    record.result = record.reviewed = record.error = None
    record.queued_at = record.due_at = now()
    record.attempts, record.lease, record.trace = 0, None, tracing.carrier()
    session.add(record)
    session.flush()


def waiting() -> sa.Select[AnalysisRecord]:
    return leases.due(AnalysisRecord, Status.QUEUED).order_by(AnalysisRecord.turn)


def finish(
    parts: GatewayParts, job: AnalysisRecord, outcome: Result | CropScoutError
) -> AnalysisRecord | None:
    """Does nothing if the analysis was deleted, or has passed to another worker."""
    with parts.database.write(job.organization_id) as session:
        changes.lock_subject(session, job)
        if (record := leases.take_back(session, job, undefer(AnalysisRecord.reviews))) is None:
            return None
        _settle(record, outcome)
        if record.result:
            reapply(parts, record)
            changes.follow_up(parts, session, record)
        if record.status not in UNFINISHED:
            session.flush()
            announce(session, "analysis.finished", record.present)
    ANALYSES.labels("retried" if record.status == Status.QUEUED else record.status).inc()
    return record


def recover(parts: GatewayParts) -> None:
    """Take jobs back from workers that stopped renewing their leases."""
    with parts.database.write(EVERYONE) as session:
        abandoned = session.scalars(leases.due(AnalysisRecord, Status.RUNNING)).all()
    for job in abandoned:
        log.warning("taking analysis %s back from a worker that stopped", job.id)
        finish(parts, job, CropScoutError(Code.INTERNAL, "its worker stopped while analysing it"))


def depth_and_oldest(database: Database) -> tuple[int, datetime | None]:
    figures = sa.select(sa.func.count(), sa.func.min(AnalysisRecord.queued_at)).where(IS_UNFINISHED)
    with database.read(EVERYONE) as session:
        depth, oldest = session.execute(figures).one()
    return depth, oldest


def _settle(record: AnalysisRecord, outcome: Result | CropScoutError) -> None:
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

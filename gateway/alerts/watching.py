"""Check the rules against whatever has changed, raise their alerts, and renew traps' trends."""

import logging
from datetime import timedelta
from typing import cast

import sqlalchemy as sa
from sqlalchemy.orm import Session

from cropscout.errors import CropScoutError

from ..analyses.models import AnalysisRecord
from ..database import EVERYONE, now
from ..parts import GatewayParts
from ..surveys.models import SurveyRecord
from ..traps.models import TrapRecord
from ..traps.service import is_silent
from ..traps.trend import trace_trend
from ..webhooks.events import announce
from ..work.status import UNFINISHED
from . import conditions
from .conditions import Breach
from .models import AlertRecord, RuleRecord
from .schemas import FIELD_KINDS, Alert

log = logging.getLogger(__name__)
BATCH = 500
Subject = TrapRecord | SurveyRecord


def check_changes(parts: GatewayParts) -> None:
    """A trap or survey waits until its photos are analysed and its series is settled."""
    unsettled = AnalysisRecord.status.in_(UNFINISHED), AnalysisRecord.is_stale.is_(True)
    for table, column in ((TrapRecord, AnalysisRecord.trap), (SurveyRecord, AnalysisRecord.survey)):
        busy = (
            table.id.not_in(sa.select(column).where(column.is_not(None), why)) for why in unsettled
        )
        ready = sa.select(table).where(table.unchecked.is_not(None), *busy).limit(BATCH)
        with parts.database.read(EVERYONE) as session:
            subjects = session.scalars(ready).all()
        for subject in subjects:
            try:
                _check(parts, cast(Subject, subject))
            except CropScoutError as error:
                log.warning("the alerts of %s must wait: %s", subject.id, error)


def check_silence(parts: GatewayParts) -> None:
    with parts.database.read(EVERYONE) as session:
        watchers = sa.select(RuleRecord.organization_id).filter_by(kind="silent_trap")
        watched = sa.select(TrapRecord).where(TrapRecord.organization_id.in_(watchers))
        silent = [*filter(is_silent, session.scalars(watched))]
    for trap in silent:
        _check(parts, trap, only_silence=True)


def _check(parts: GatewayParts, subject: Subject, only_silence: bool = False) -> None:
    table, breaches, derived = type(subject), [], {}
    with parts.database.read(subject.organization_id) as session:
        if (current := cast(Subject | None, session.get(table, subject.id))) is None:
            return
        rules = _rules_for(current)
        rules = rules.filter_by(kind="silent_trap") if only_silence else rules
        for rule in session.scalars(rules).all():
            if isinstance(current, TrapRecord):
                breach = conditions.at_trap(parts, session, rule, current)
            else:
                breach = conditions.at_survey(parts, session, rule, current)
            if breach and _is_news(session, rule, current, breach):
                breaches.append((rule.id, breach))
        if not only_silence and isinstance(current, TrapRecord):
            derived["trend"] = trace_trend(parts, session, current)
    if only_silence and not breaches:
        return
    with parts.database.write(subject.organization_id) as session:
        # The lock keeps two gateways from raising one alert. A later change is checked afresh.
        locked = sa.select(table.id).filter_by(id=subject.id, unchecked=subject.unchecked)
        if session.scalar(locked.with_for_update(key_share=True)):
            for rule_id, breach in breaches:
                fired = session.get(RuleRecord, rule_id)
                if fired and _is_news(session, fired, subject, breach):
                    _raise_alert(session, fired, subject, breach)
            if not only_silence:
                checked = sa.update(table).values(
                    unchecked=None, updated_at=table.updated_at, **derived
                )
                session.execute(checked.filter_by(id=subject.id))


def _rules_for(subject: Subject) -> sa.Select[RuleRecord]:
    ((name, value),) = _place(subject).items()
    column, is_of_fields = getattr(RuleRecord, name), RuleRecord.kind.in_(FIELD_KINDS)
    return sa.select(RuleRecord).where(
        is_of_fields if name == "field" else ~is_of_fields, column.is_(None) | (column == value)
    )


def _place(subject: Subject) -> dict[str, str]:
    return {"trap": subject.id} if isinstance(subject, TrapRecord) else {"field": subject.field_id}


def _is_news(session: Session, rule: RuleRecord, subject: Subject, breach: Breach) -> bool:
    is_recent = AlertRecord.created_at > now() - timedelta(hours=rule.cooldown_hours)
    earlier = sa.select(AlertRecord.id).filter_by(rule=rule.id, **_place(subject))
    # A trap's causes are times, and a late photo can move one back.
    cause = AlertRecord.cause
    is_known = cause >= breach.cause if isinstance(subject, TrapRecord) else cause == breach.cause
    return not session.scalar(earlier.where(is_recent | is_known).limit(1))


def _raise_alert(session: Session, rule: RuleRecord, subject: Subject, breach: Breach) -> None:
    survey = subject.id if isinstance(subject, SurveyRecord) else None
    alert = AlertRecord(
        rule=rule.id,
        kind=rule.kind,
        threshold=rule.threshold,
        survey=survey,
        **_place(subject),
        **vars(breach),
    )
    session.add(alert)
    session.flush()
    announce(session, "alert.raised", lambda: Alert.model_validate(alert))

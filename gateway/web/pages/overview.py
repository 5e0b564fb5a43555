"""What needs attention today, and the alerts."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response
from sqlalchemy.orm import Session

from ...alerts.models import AlertRecord, RuleRecord
from ...alerts.schemas import Alert
from ...analyses.models import AnalysisRecord
from ...analyses.searching import AnalysisFilter
from ...database import Record
from ...dependencies import Parts, Viewer
from ...fields.models import FieldRecord
from ...paging import PageQuery, read_page
from ...traps.models import TrapRecord
from ...traps.service import is_silent, needs_new_board
from ...work.status import Status
from ..choices import listed_species, trap_names
from ..rendering import render
from ..tiles import latest_tiles

router = APIRouter()
SHOWN = 6
_is_open = AlertRecord.acknowledged_at.is_(None)


@router.get("/")
def show_overview(request: Request, caller: Viewer, parts: Parts) -> Response:
    failed, doubtful = AnalysisFilter(status=Status.FAILED), AnalysisFilter(needs_review=True)
    with parts.database.read(caller.organization_id) as session:
        every = session.scalars(sa.select(TrapRecord)).all()
        traps = [trap for trap in every if trap.settings.is_active]
        traps.sort(key=lambda trap: (is_silent(trap), -trap.trend.last_week if trap.trend else 0))
        return render(
            request,
            "overview",
            shown=SHOWN,
            alerts=read_page(
                session, AlertRecord, _is_open, PageQuery(limit=SHOWN), Alert.model_validate
            ).items,
            alert_count=_count(session, AlertRecord, _is_open),
            names={trap.id: trap.settings.name for trap in every} | _field_names(session),
            traps=traps,
            pins=[_pin(trap) for trap in traps if trap.settings.position],
            silent=[trap for trap in traps if is_silent(trap)],
            full=[trap for trap in traps if needs_new_board(trap)],
            failed_count=_count(session, AnalysisRecord, failed.where()),
            doubtful_count=_count(session, AnalysisRecord, doubtful.where()),
            troubled=latest_tiles(parts, session, failed.where() | doubtful.where(), SHOWN),
            latest=latest_tiles(parts, session, sa.true(), SHOWN),
        )


@router.get("/alerts")
def show_alerts(
    query: Annotated[PageQuery, Query()], request: Request, caller: Viewer, parts: Parts
) -> Response:
    with parts.database.read(caller.organization_id) as session:
        traps, fields = trap_names(session), _field_names(session)
        return render(
            request,
            "alerts",
            page=read_page(session, AlertRecord, sa.true(), query, Alert.model_validate),
            rules=session.scalars(sa.select(RuleRecord).order_by(RuleRecord.created_at)).all(),
            traps=traps,
            fields=fields,
            names=dict(traps) | fields,
            species={label.name: label for label in listed_species()},
        )


def _count(session: Session, table: type[Record], where: sa.ColumnElement[bool]) -> int:
    return session.scalar(sa.select(sa.func.count(table.id)).where(where)) or 0


def _field_names(session: Session) -> dict[str, str]:
    return dict(session.execute(sa.select(FieldRecord.id, FieldRecord.name)).all())


def _pin(trap: TrapRecord) -> dict[str, object]:
    place, trend = trap.settings.position, trap.trend
    return {
        "id": trap.id,
        "name": trap.settings.name,
        "at": place and (place.longitude, place.latitude),
        "state": "silent" if is_silent(trap) else (trend and trend.direction) or "young",
        "catch": trend and round(trend.last_week),
    }

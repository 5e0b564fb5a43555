"""Sending photos, finding them again, and looking at one."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response
from sqlalchemy.orm import Session

from cropscout.packs.library import DEFAULT_PACK, templates

from ...analyses.models import BRIEFLY, AnalysisRecord
from ...analyses.searching import AnalysisFilter
from ...database import find
from ...dependencies import Identifier, Member, Parts, Viewer
from ...inputs import Day, Name
from ...packs.service import current_reference
from ...paging import PageQuery, read_page
from ...traps.models import TrapRecord
from ...work.status import Status
from ..choices import current_outlines, pack_names, trap_names
from ..queries import Filters
from ..rendering import render
from ..tiles import tiles_of

router = APIRouter()
TILES_A_PAGE = 36


class HistoryFilters(Filters):
    trap: Name | None = None
    survey: Name | None = None
    pack: Name | None = None
    state: Literal["done", "failed", "queued", "needs_review"] | None = None
    start: Day | None = None
    end: Day | None = None
    night: Day | None = None  # of the trap, instead of start and end
    cursor: str | None = None

    def as_filter(self, zone: ZoneInfo | None, night_starts_hour: int) -> AnalysisFilter:
        def begun(day: date | None, days_later: int) -> datetime | None:
            clock = time(night_starts_hour if self.night else 0, tzinfo=zone)
            local = datetime.combine(day + timedelta(days_later), clock) if day else None
            return local and local.astimezone(zone)

        return AnalysisFilter(
            **self.model_dump(include={"trap", "survey", "pack"}),
            status=Status(self.state) if self.state and self.state != "needs_review" else None,
            needs_review=True if self.state == "needs_review" else None,
            taken_from=begun(self.night or self.start, 0),
            taken_before=begun(self.night or self.end, 1),
        )


@router.get("/analyse")
def show_analyse(
    request: Request, caller: Member, parts: Parts, pack: str = "", label: str = ""
) -> Response:
    with parts.database.read(caller.organization_id) as session:
        packs = current_outlines(parts, session)
    packs.sort(key=lambda outline: outline.name != DEFAULT_PACK)
    return render(
        request, "analyse", packs=packs, templates=templates().values(), pack=pack, label=label
    )


@router.get("/history")
def show_history(
    filters: Annotated[HistoryFilters, Query()], request: Request, caller: Viewer, parts: Parts
) -> Response:
    with parts.database.read(caller.organization_id) as session:
        if filters.trap:
            settings = find(session, TrapRecord, filters.trap).settings
            chosen = filters.as_filter(ZoneInfo(settings.timezone), settings.night_starts_hour)
        else:
            chosen = filters.as_filter(parts.settings.timezone, 0)
        query = PageQuery(limit=TILES_A_PAGE, cursor=filters.cursor)
        page = read_page(
            session, AnalysisRecord, chosen.where(), query, AnalysisRecord.brief, *BRIEFLY
        )
        return render(
            request,
            "history",
            filters=filters,
            page=page,
            tiles=tiles_of(parts, session, page.items),
            traps=trap_names(session),
            packs=pack_names(session),
            export=urlencode(chosen.model_dump(mode="json", exclude_none=True)),
        )


@router.get("/photos/{analysis_id}")
def show_photo(analysis_id: Identifier, request: Request, caller: Viewer, parts: Parts) -> Response:
    with parts.database.read(caller.organization_id) as session:
        record = find(session, AnalysisRecord, analysis_id)
        before, after = _neighbours(session, record)
        trap = find(session, TrapRecord, record.trap) if record.trap else None
        current = current_reference(session, trap.settings.pack if trap else record.pack.name)
        shown = record.reviewed or record.result
        return render(
            request,
            "photo",
            tile=tiles_of(parts, session, [record.brief()])[0],
            original=record.present(),  # the tile has it as reviewed, and without its findings
            shown_labels=sorted({f.kind or f.label for f in shown.findings}) if shown else [],
            has_unchecked=bool(record.unchecked()),
            reviews=record.reviews.root if record.reviews else [],
            before=before,
            after=after,
            has_newer_pack=current.digest not in ("", record.pack.digest),
        )


@router.get("/photos/{analysis_id}/tile")
def show_tile(analysis_id: Identifier, request: Request, caller: Viewer, parts: Parts) -> Response:
    with parts.database.read(caller.organization_id) as session:
        analysis = find(session, AnalysisRecord, analysis_id).brief()
        return render(request, "tile", tile=tiles_of(parts, session, [analysis])[0])


def _neighbours(session: Session, record: AnalysisRecord) -> tuple[str | None, str | None]:
    """Their ids: at a trap in the order taken, and elsewhere in the order sent."""
    names = ("taken_at", "sha256") if record.trap else ("created_at", "id")
    order = [getattr(AnalysisRecord, name) for name in names]
    place, own = sa.tuple_(*order), tuple(getattr(record, name) for name in names)
    alike = {"trap": record.trap} if record.trap else {"subject": record.subject}
    others = sa.select(AnalysisRecord.id).filter_by(**alike).limit(1)
    return (
        session.scalar(others.where(place < own).order_by(*map(sa.desc, order))),
        session.scalar(others.where(place > own).order_by(*order)),
    )

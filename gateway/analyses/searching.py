"""Filter analyses, and write those that match as rows."""

from collections.abc import Iterator

import sqlalchemy as sa
from pydantic import Field

from ..database import Database
from ..fields.models import FieldRecord
from ..inputs import Instant, Name, Request
from ..paging import PageQuery, matching, read_page
from ..surveys.models import SurveyRecord
from ..traps.models import TrapRecord
from ..work.status import Status
from .models import BRIEFLY, AnalysisRecord
from .schemas import Brief

_HEADINGS = """analysis photo taken_at time_source trap field hill status label count new
    cover_percent diagnosis severity_percent severity_of grade reviewed warnings error
    pack pack_version sha256 external_id"""


class AnalysisFilter(Request):
    trap: Name | None = None
    survey: Name | None = None
    pack: Name | None = None
    status: Status | None = None
    needs_review: bool | None = Field(None, description="Flagged or unsure, and not yet reviewed")
    external_id: Name | None = None
    taken_from: Instant | None = None
    taken_before: Instant | None = None

    def where(self) -> sa.ColumnElement[bool]:
        plain = self.model_dump(include={"trap", "survey", "status", "needs_review", "external_id"})
        where = matching(AnalysisRecord, pack_name=self.pack, **plain)
        if self.taken_from:
            where &= AnalysisRecord.taken_at >= self.taken_from
        if self.taken_before:
            where &= AnalysisRecord.taken_at < self.taken_before
        return where


class AnalysisQuery(AnalysisFilter, PageQuery):
    pass


def place_names(session: sa.orm.Session, analyses: list[Brief]) -> dict[str | None, str]:
    """By the id of each one's trap or survey, the name of that trap or of the survey's field."""
    ids = {each.trap or each.survey for each in analyses}
    traps = sa.select(TrapRecord.id, TrapRecord.settings).where(TrapRecord.id.in_(ids))
    fields = sa.select(SurveyRecord.id, FieldRecord.name).join(FieldRecord)
    names: dict[str | None, str] = {key: each.name for key, each in session.execute(traps)}
    return names | dict(session.execute(fields.where(SurveyRecord.id.in_(ids))).all())


def analysis_rows(
    database: Database, organization_id: str, chosen: AnalysisFilter
) -> Iterator[list[list[object]]]:
    """A page of them at a time, with no transaction left open between pages."""
    yield [[*_HEADINGS.split()]]
    query: PageQuery | None = PageQuery()
    while query:
        with database.read(organization_id) as session:
            page = read_page(
                session, AnalysisRecord, chosen.where(), query, AnalysisRecord.brief, *BRIEFLY
            )
            places = place_names(session, page.items)
        yield [row for each in page.items for row in _rows(each, places)]
        query = PageQuery(cursor=page.next_cursor) if page.next_cursor else None


def _rows(each: Brief, places: dict[str | None, str]) -> Iterator[list[object]]:
    """One for each label, so that photos of different packs share their columns."""
    photo, severity = each.photo, each.severity
    counts, new, cover = each.counts or {}, each.new_counts or {}, each.cover or {}
    for label in counts or [""]:
        yield [
            *(each.id, photo.name, photo.taken_at and photo.taken_at.isoformat()),
            *(photo.time_source, places.get(each.trap), places.get(each.survey), each.hill),
            *(each.status, label, counts.get(label), new.get(label)),
            round(100 * cover[label], 4) if label in cover else None,
            each.diagnosis and each.diagnosis.label,
            *((severity.percent, severity.of, severity.grade) if severity else [None] * 3),
            each.is_reviewed,
            " ".join(warning.code for warning in each.warnings),
            each.error and each.error.message,
            *(each.pack.name, each.pack.version, photo.sha256, each.external_id),
        ]

"""Surveys on record, and their results, which are worked out from the photos when asked for."""

import sqlalchemy as sa

from cropscout.errors import Code, CropScoutError
from cropscout.v1.common_pb2 import PackReference

from ..accounts.service import lock_organization
from ..analyses import retention
from ..analyses.models import BRIEFLY, AnalysisRecord
from ..database import find, new_id
from ..fields.models import FieldRecord
from ..packs.service import current_reference
from ..parts import GatewayParts
from . import grading
from .models import SurveyRecord
from .schemas import Progress, ProgressPoint, SurveyChange, SurveyReport, SurveyRequest


def create(parts: GatewayParts, organization_id: str, wanted: SurveyRequest) -> SurveyRecord:
    with parts.database.read(organization_id) as session:
        reference = current_reference(session, wanted.pack)
    _check(parts, reference, wanted)
    with parts.database.write(organization_id) as session:
        field = find(session, FieldRecord, wanted.field, lock=True)
        record = SurveyRecord(field_id=field.id, **{k: v for k, v in wanted if k != "field"})
        session.add(record)
        return record


def update(
    parts: GatewayParts, organization_id: str, survey_id: str, wanted: SurveyChange
) -> SurveyRecord:
    with parts.database.write(organization_id) as session:
        record = find(session, SurveyRecord, survey_id, lock=True)
        _check(parts, current_reference(session, record.pack), wanted)
        record.date, record.counts, record.pose = wanted.date, wanted.counts, wanted.pose
        record.unchecked = new_id()
        return record


def delete(parts: GatewayParts, organization_id: str, survey_id: str) -> None:
    """With its analyses. The next sweep removes their photos."""
    with parts.database.write(organization_id) as session:
        lock_organization(session, organization_id)
        record = find(session, SurveyRecord, survey_id, lock=True)
        retention.delete_analyses(session, organization_id, survey=record.id)
        session.delete(record)


def report(parts: GatewayParts, organization_id: str, survey_id: str) -> SurveyReport:
    with parts.database.read(organization_id) as session:
        record = find(session, SurveyRecord, survey_id)
        reference = current_reference(session, record.pack)
        parts.library.outline(reference).require_disease()
        photos = sa.select(AnalysisRecord).filter_by(survey=record.id).options(*BRIEFLY)
        analyses = [
            each.brief() for each in session.scalars(photos.order_by(AnalysisRecord.created_at))
        ]
    return grading.grade_survey(parts.clients, reference, analyses, record.counts)


def progress(
    parts: GatewayParts, organization_id: str, field_id: str, pack: str | None
) -> Progress:
    with parts.database.read(organization_id) as session:
        field = find(session, FieldRecord, field_id)
        surveys = session.scalars(sa.select(SurveyRecord).filter_by(field_id=field.id)).all()
        references = {s.pack: current_reference(session, s.pack) for s in surveys}
    graded = sorted(n for n, found in references.items() if parts.library.outline(found).disease)
    if pack is None and len(graded) > 1:
        message = f"pack: the field has surveys with {' and '.join(graded)}; choose one"
        raise CropScoutError(Code.INVALID_REQUEST, message)
    pack = pack or "".join(graded)
    points = [
        ProgressPoint(
            survey=s.id, date=s.date, summary=report(parts, organization_id, s.id).summary
        )
        for s in surveys
        if s.pack == pack
    ]
    return grading.trace_progress(parts.clients, pack, points)


def _check(parts: GatewayParts, pack: PackReference, wanted: SurveyChange) -> None:
    outline = parts.library.outline(pack)
    if wanted.counts or not outline.aerial:
        outline.require_disease()
    if wanted.pose:
        outline.require_aerial()

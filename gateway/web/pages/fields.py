"""Fields, their surveys and flights, and the printed report."""

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from cropscout.packs.library import templates

from ...analyses.models import AnalysisRecord
from ...database import find, now
from ...dependencies import Identifier, Parts, Viewer
from ...fields.models import FieldRecord
from ...flights.service import part_of_map
from ...packs.service import current_reference
from ...paging import read_page
from ...parts import GatewayParts
from ...surveys import service as surveys
from ...surveys.models import SurveyRecord
from ..choices import current_outlines, labels_of
from ..curves import curves_of
from ..queries import Paged
from ..rendering import render

router = APIRouter()


@router.get("/fields")
def show_fields(query: Paged, request: Request, caller: Viewer, parts: Parts) -> Response:
    with parts.database.read(caller.organization_id) as session:
        page = read_page(
            session, FieldRecord, sa.true(), query, lambda field: (field.id, field.name)
        )
        figures = sa.select(SurveyRecord.field_id, sa.func.count(), sa.func.max(SurveyRecord.date))
        shown = figures.where(SurveyRecord.field_id.in_(dict(page.items)))
        visits = {row[0]: row[1:] for row in session.execute(shown.group_by(SurveyRecord.field_id))}
    return render(request, "fields", page=page, visits=visits)


@router.get("/fields/{field_id}")
def show_field(field_id: Identifier, request: Request, caller: Viewer, parts: Parts) -> Response:
    with parts.database.read(caller.organization_id) as session:
        field = find(session, FieldRecord, field_id)
        order = SurveyRecord.date.desc(), SurveyRecord.created_at.desc()
        rows = sa.select(SurveyRecord).filter_by(field_id=field.id).order_by(*order)
        own = session.scalars(rows).all()
        packs = {name: each for name, each in templates().items() if each.disease}
        packs |= {each.name: each for each in current_outlines(parts, session)}
        layout = field.layout
    graded = sorted({each.pack for each in own if each.pack in packs and packs[each.pack].disease})
    progresses = [
        surveys.progress(parts, caller.organization_id, field.id, pack) for pack in graded
    ]
    return render(
        request,
        "field",
        field=field,
        layout=layout,
        surveys=own,
        summaries={point.survey: point.summary for each in progresses for point in each.points},
        curves=[curve for each in progresses for curve in curves_of(each)],
        flight=next((survey for survey in own if survey.pack not in graded), None),
        packs=[each for each in packs.values() if each.disease or each.aerial],
        untrained=[name for name, each in templates().items() if packs.get(name) is each],
    )


@router.get("/surveys/{survey_id}")
def show_survey(survey_id: Identifier, request: Request, caller: Viewer, parts: Parts) -> Response:
    return render(request, "survey", **_survey(parts, caller.organization_id, survey_id))


@router.get("/surveys/{survey_id}/report")
def show_report(survey_id: Identifier, request: Request, caller: Viewer, parts: Parts) -> Response:
    values = _survey(parts, caller.organization_id, survey_id, with_curves=True)
    return render(request, "report", printed_at=now().astimezone(parts.settings.timezone), **values)


@router.get("/surveys/{survey_id}/map")
def show_map(survey_id: Identifier, request: Request, caller: Viewer, parts: Parts) -> Response:
    """A part that pages fetch once they are shown, since the first map of a flight takes time."""
    report = part_of_map(parts, caller.organization_id, survey_id, "report")
    with parts.database.read(caller.organization_id) as session:
        survey = find(session, SurveyRecord, survey_id)
        outline = parts.library.outline(current_reference(session, survey.pack))
    damage = [label for label in outline.labels if label.role == "damage"]
    return render(request, "damage", survey=survey, report=report, damage=damage)


def _survey(
    parts: GatewayParts, organization_id: str, survey_id: str, with_curves: bool = False
) -> dict[str, object]:
    with parts.database.read(organization_id) as session:
        survey = find(session, SurveyRecord, survey_id)
        field = find(session, FieldRecord, survey.field_id)
        pack = current_reference(session, survey.pack)
        versions = sa.select(AnalysisRecord.pack).filter_by(survey=survey.id).distinct()
        used = session.scalars(versions).all()
    outline, curves = parts.library.outline(pack), []
    if outline.disease and with_curves:
        curves = curves_of(surveys.progress(parts, organization_id, field.id, survey.pack))
    return {
        "survey": survey,
        "field": field,
        "outline": outline,
        "labels": labels_of(outline),
        "takes_photos": bool(pack.digest),
        "used": used,
        "report": surveys.report(parts, organization_id, survey.id) if outline.disease else None,
        "curves": curves,
    }

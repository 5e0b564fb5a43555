from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query, Response

from cropscout.packs.library import DEFAULT_PACK

from ..analyses.models import AnalysisRecord
from ..analyses.schemas import Analysis
from ..database import find
from ..dependencies import Identifier, Member, Parts, Viewer
from ..downloads import ZIP, serves, zip_response
from ..inputs import Name, Request
from ..paging import matching
from . import exports, service
from .schemas import BulkReview, ReviewRequest, Reviews

router = APIRouter(tags=["reviews"])


class ExportQuery(Request):
    pack: Name = DEFAULT_PACK
    trap: Name | None = None
    survey: Name | None = None

    def where(self) -> sa.ColumnElement[bool]:
        return matching(AnalysisRecord, pack_name=self.pack, trap=self.trap, survey=self.survey)


@router.post("/analyses/{analysis_id}/reviews")
def review_finding(
    analysis_id: Identifier, wanted: ReviewRequest, caller: Member, parts: Parts
) -> Analysis:
    with parts.database.write(caller.organization_id) as session:
        return service.review(parts, session, [(analysis_id, wanted)], caller.name)[0].present()


@router.get("/analyses/{analysis_id}/reviews")
def list_reviews(analysis_id: Identifier, caller: Viewer, parts: Parts) -> Reviews:
    with parts.database.read(caller.organization_id) as session:
        return find(session, AnalysisRecord, analysis_id).reviews or Reviews([])


@router.post("/reviews", status_code=204)
def review_in_bulk(wanted: BulkReview, caller: Member, parts: Parts) -> None:
    """On any number of photos. If one is refused, none is recorded."""
    with parts.database.write(caller.organization_id) as session:
        service.review(
            parts, session, [(each.analysis, each) for each in wanted.reviews], caller.name
        )


@router.get("/reviews/coco.zip", **serves(ZIP))
def export_coco(query: Annotated[ExportQuery, Query()], caller: Viewer, parts: Parts) -> Response:
    """Each photo of one pack that has a review, for `cropscout train`."""
    records = exports.reviewed(parts, caller.organization_id, query.where())
    return zip_response("reviewed-photos.zip", exports.coco_files(parts, records))


@router.get("/reviews/crops.zip", **serves(ZIP))
def export_crops(query: Annotated[ExportQuery, Query()], caller: Viewer, parts: Parts) -> Response:
    """A folder of reviewed findings for each label, for `cropscout teach`."""
    records = exports.reviewed(parts, caller.organization_id, query.where())
    return zip_response("reviewed-crops.zip", exports.crop_files(parts, records))

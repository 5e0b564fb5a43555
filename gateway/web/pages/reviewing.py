"""A grid of crops, to review many findings at once and to teach species from them."""

from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response

from cropscout.packs.library import DEFAULT_PACK

from ...analyses.searching import AnalysisFilter
from ...dependencies import Parts, Viewer
from ...inputs import Name
from ...packs.service import current_reference
from ...reviews import picking
from ...teaching.models import TeachingRecord
from ...teaching.service import is_installed
from ..choices import labels_of, pack_names, trap_names
from ..queries import Filters
from ..rendering import render

router = APIRouter()
CROPS_A_PAGE = 48


class GridFilters(Filters):
    pack: Name = DEFAULT_PACK
    trap: Name | None = None
    order: Literal["least_certain", "largest"] = "least_certain"


@router.get("/review")
def show_grid(
    filters: Annotated[GridFilters, Query()], request: Request, caller: Viewer, parts: Parts
) -> Response:
    pick = picking.largest if filters.order == "largest" else picking.least_certain
    where = AnalysisFilter(pack=filters.pack, trap=filters.trap).where()
    teachings = sa.select(TeachingRecord).filter_by(pack=filters.pack)
    with parts.database.read(caller.organization_id) as session:
        outline = parts.library.outline(pack := current_reference(session, filters.pack))
        return render(
            request,
            "review",
            filters=filters,
            picks=pick(session, where, CROPS_A_PAGE),
            outline=outline,
            labels=labels_of(outline),
            packs=pack_names(session),
            is_trained=bool(pack.digest),
            traps=trap_names(session) if outline.counts_insects else [],
            teaching=session.scalar(teachings.order_by(TeachingRecord.created_at.desc()).limit(1)),
            can_teach=is_installed(),
        )

from datetime import datetime

import sqlalchemy as sa
from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from cropscout.errors import Code, CropScoutError

from ..accounts.service import lock_organization
from ..analyses.schemas import Failure, PackUsed
from ..database import find
from ..dependencies import Admin, Identifier, Parts, Viewer
from ..packs.service import current_pack
from ..work.status import UNFINISHED, Status
from . import service
from .models import TeachingRecord

router = APIRouter(tags=["packs"])


class Teaching(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    pack: str
    status: Status
    result: PackUsed | None = Field(description="The new version, which is now current")
    error: Failure | None
    created_at: datetime
    updated_at: datetime


@router.post("/packs/{name}/teach", status_code=202)
def teach_pack(name: Identifier, caller: Admin, parts: Parts, response: Response) -> Teaching:
    """Teach it the species that reviews name on its photos. Poll `Location` for the outcome."""
    with parts.database.write(caller.organization_id) as session:
        parts.library.by_digest(current_pack(session, name).digest).manifest.require_insects()
        if not service.is_installed():
            raise CropScoutError(Code.CONFLICT, "this server lacks the teach extra")
        lock_organization(session, caller.organization_id)
        unfinished = (
            sa.select(TeachingRecord)
            .filter_by(pack=name)
            .where(TeachingRecord.status.in_(UNFINISHED))
        )
        session.add(record := session.scalar(unfinished) or TeachingRecord(pack=name))
    response.headers["Location"] = f"/v1/teachings/{record.id}"
    return Teaching.model_validate(record)


@router.get("/teachings/{teaching_id}")
def get_teaching(teaching_id: Identifier, caller: Viewer, parts: Parts) -> Teaching:
    with parts.database.read(caller.organization_id) as session:
        return Teaching.model_validate(find(session, TeachingRecord, teaching_id))

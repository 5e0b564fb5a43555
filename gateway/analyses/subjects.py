"""What a photo is sent for: a survey, or else just a pack."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.orm import Session

from cropscout.errors import Code, CropScoutError
from cropscout.packs.library import DEFAULT_PACK

from ..database import Database, find
from ..fields.layout import Layout
from ..fields.models import FieldRecord
from ..packs.service import current_pack
from ..surveys.models import SurveyRecord
from .models import AnalysisRecord
from .schemas import GivenPose, PackUsed

MAX_SURVEY_PHOTOS = 3000


@dataclass(frozen=True)
class Subject:
    key: str  # the same bytes under one key are one analysis
    pack: PackUsed
    zone: ZoneInfo | None = None
    survey_id: str | None = None

    def check_room(self, session: Session) -> None:
        if self.survey_id:
            find(session, SurveyRecord, self.survey_id)  # it may have gone during the upload
            photos = sa.select(sa.func.count(AnalysisRecord.id)).filter_by(survey=self.survey_id)
            if (session.scalar(photos) or 0) >= MAX_SURVEY_PHOTOS:
                message = f"a survey holds at most {MAX_SURVEY_PHOTOS} photos"
                raise CropScoutError(Code.CONFLICT, message)


def subject_of(
    session: Session, pack: str | None, survey_id: str | None, hill: str | None
) -> Subject:
    if survey_id is None:
        if hill:
            raise CropScoutError(Code.INVALID_REQUEST, "hill: it needs a survey")
        return Subject(f"pack/{pack or DEFAULT_PACK}", current_pack(session, pack or DEFAULT_PACK))
    survey = find(session, SurveyRecord, survey_id)
    if pack not in (None, survey.pack):
        raise CropScoutError(Code.INVALID_REQUEST, f"pack: the survey uses {survey.pack}")
    zone = find(session, FieldRecord, survey.field_id).timezone
    used = current_pack(session, survey.pack)
    return Subject(f"survey/{survey.id}", used, ZoneInfo(zone) if zone else None, survey.id)


def flight_of(database: Database, job: AnalysisRecord) -> tuple[Layout | None, GivenPose | None]:
    if job.survey is None:
        return None, None
    with database.read(job.organization_id) as session:
        survey = find(session, SurveyRecord, job.survey)
        return find(session, FieldRecord, survey.field_id).layout, survey.pose

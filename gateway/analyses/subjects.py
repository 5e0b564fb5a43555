"""What a photo is sent for: a trap, a survey, or else just a pack."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.orm import Session

from cropscout.errors import Code, CropScoutError
from cropscout.packs.library import DEFAULT_PACK, templates

from ..database import Database, find
from ..fields.layout import Layout
from ..fields.models import FieldRecord
from ..packs.service import current_pack
from ..surveys.models import SurveyRecord
from ..traps.models import TrapRecord
from .facts import GivenPose
from .models import AnalysisRecord
from .schemas import PackUsed

MAX_SURVEY_PHOTOS = 3000


@dataclass(frozen=True)
class Subject:
    key: str  # the same bytes under one key are one analysis
    pack: PackUsed
    zone: ZoneInfo | None


def subject_of(
    session: Session, pack: str | None, trap_id: str | None, survey_id: str | None
) -> Subject:
    zone: str | None
    if trap_id:
        settings = find(session, TrapRecord, trap_id).settings
        key, own, zone = f"trap/{trap_id}", settings.pack, settings.timezone
    elif survey_id:
        survey = find(session, SurveyRecord, survey_id)
        key = f"survey/{survey_id}"
        own = survey.pack
        zone = find(session, FieldRecord, survey.field_id).timezone
    else:
        key, own, zone = f"pack/{pack or DEFAULT_PACK}", pack or DEFAULT_PACK, None
    if pack not in (None, own):
        raise CropScoutError(Code.INVALID_REQUEST, f"pack: this {key.partition('/')[0]} uses {own}")
    return Subject(key, current_pack(session, own), ZoneInfo(zone) if zone else None)


def for_labelling(template: str) -> Subject:
    """Under the same key as the pack that the labels will train."""
    pack = PackUsed(name=template, version=templates()[template].version, digest="")
    return Subject(f"pack/{template}", pack, None)


def check_room(session: Session, survey_id: str) -> None:
    photos = sa.select(sa.func.count(AnalysisRecord.id)).filter_by(survey=survey_id)
    if (session.scalar(photos) or 0) >= MAX_SURVEY_PHOTOS:
        raise CropScoutError(Code.CONFLICT, f"a survey holds at most {MAX_SURVEY_PHOTOS} photos")


def flight_of(database: Database, job: AnalysisRecord) -> tuple[Layout | None, GivenPose | None]:
    if job.survey is None:
        return None, None
    with database.read(job.organization_id) as session:
        survey = find(session, SurveyRecord, job.survey)
        return find(session, FieldRecord, survey.field_id).layout, survey.pose

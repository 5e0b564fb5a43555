"""What must follow, in the same transaction, when the result of an analysis changes."""

from sqlalchemy.orm import Session

from ..database import find, new_id
from ..parts import GatewayParts
from ..surveys.models import SurveyRecord
from ..traps import tracking
from ..traps.models import TrapRecord
from .models import AnalysisRecord


def lock_subject(session: Session, record: AnalysisRecord) -> None:
    """Before the analysis itself is locked, so that all writers take their locks in one order."""
    if record.trap:
        session.get(TrapRecord, record.trap, with_for_update={"key_share": True})
    elif record.survey:
        session.get(SurveyRecord, record.survey, with_for_update={"key_share": True})


def find_to_change(session: Session, analysis_id: str) -> AnalysisRecord:
    lock_subject(session, find(session, AnalysisRecord, analysis_id))
    return find(session, AnalysisRecord, analysis_id, lock=True)


def follow_up(parts: GatewayParts, session: Session, record: AnalysisRecord) -> None:
    if record.trap:
        tracking.retrack(parts, session, record)
    elif record.survey:
        find(session, SurveyRecord, record.survey).unchecked = new_id()

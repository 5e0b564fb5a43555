"""Which way a trap's catches are going. It is stored, so that a map of many traps is quick."""

from datetime import timedelta
from statistics import mean
from typing import Literal

from sqlalchemy.orm import Session

from ..parts import GatewayParts
from .hauls import night_of
from .models import TrapRecord
from .schemas import SeriesQuery, Trend
from .series import trace_series

# From one week's mean night to the next. The least step keeps a stray moth from being a trend.
MIN_RATIO, MIN_STEP = 1.25, 0.5


def trace_trend(parts: GatewayParts, session: Session, trap: TrapRecord) -> Trend | None:
    """Of its target, or of all insects while that has no count."""
    if trap.last_reading_at is None:
        return None
    end = night_of(trap.last_reading_at, trap.settings)
    series = trace_series(parts, session, trap, SeriesQuery(start=end - timedelta(13), end=end))
    species = None if series.total is None else series.species
    catches = [point.catch if species else point.all_insects for point in series.points]
    return Trend(species=species, end=end, catches=catches, direction=direction_of(catches))


def direction_of(catches: list[float | None]) -> Literal["rising", "steady", "falling"] | None:
    weeks = [[n for n in week if n is not None] for week in (catches[:-7], catches[-7:])]
    if not all(weeks):
        return None
    before, after = map(mean, weeks)
    if max(before, after) < max(MIN_RATIO * min(before, after), min(before, after) + MIN_STEP):
        return "steady"
    return "rising" if after > before else "falling"

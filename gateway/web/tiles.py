"""A photo as a list shows it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, Session

from cropscout.packs.outline import Named, Outline

from ..analyses.models import BRIEFLY, AnalysisRecord
from ..analyses.schemas import Brief
from ..analyses.searching import place_names
from ..parts import GatewayParts
from .choices import labels_of
from .formats import colours_for


@dataclass(frozen=True)
class Tile:
    analysis: Brief
    place: str | None  # its trap or field
    outline: Outline

    @cached_property
    def labels(self) -> dict[str, Named]:
        return labels_of(self.outline)

    @cached_property
    def colours(self) -> dict[str, str]:
        """The plant itself stays in the background."""
        hosts = self.outline.names_of("host")
        others = [name for name in self.labels if name not in hosts]
        others.sort(key=lambda name: bool(getattr(self.labels[name], "kinds", None)))
        return colours_for(others) | dict.fromkeys(hosts, "host")

    @property
    def damage_percent(self) -> float:
        cover = self.analysis.cover or {}
        return 100 * sum(cover[label] for label in self.outline.names_of("damage"))


def tiles_of(parts: GatewayParts, session: Session, analyses: list[Brief]) -> list[Tile]:
    places = place_names(session, analyses)
    return [
        Tile(each, places.get(each.trap or each.survey), parts.library.outline(each.pack.reference))
        for each in analyses
    ]


def latest_tiles(
    parts: GatewayParts,
    session: Session,
    where: sa.ColumnElement[bool],
    count: int,
    by: InstrumentedAttribute[datetime] = AnalysisRecord.created_at,
) -> list[Tile]:
    rows = sa.select(AnalysisRecord).where(where).order_by(by.desc())
    records = session.scalars(rows.options(*BRIEFLY).limit(count))
    return tiles_of(parts, session, [record.brief() for record in records])

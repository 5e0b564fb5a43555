"""What the console's menus offer: packs, traps, and the labels that a finding may be given."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from cropscout.packs.library import templates
from cropscout.packs.outline import Label, Named, Outline

from ..packs.service import current_versions
from ..parts import GatewayParts
from ..traps.models import TrapRecord


def current_outlines(parts: GatewayParts, session: Session) -> list[Outline]:
    return [parts.library.outline(version.reference) for version in current_versions(session)]


def pack_names(session: Session) -> list[str]:
    """With the templates, under which photos are labelled."""
    return [*dict.fromkeys([*(each.name for each in current_versions(session)), *templates()])]


def trap_names(session: Session) -> list[tuple[str, str]]:
    """Each one's id and name, by name."""
    rows = session.execute(sa.select(TrapRecord.id, TrapRecord.settings))
    return sorted(((key, each.name) for key, each in rows), key=lambda row: row[1].casefold())


def listed_species() -> list[Label]:
    """Those that a template knows, which may be named before any pack is taught them."""
    return [label for each in templates().values() if each.counts_insects for label in each.labels]


def labels_of(outline: Outline) -> dict[str, Named]:
    labels = [*outline.counted_labels, *(listed_species() if outline.counts_insects else ())]
    named: dict[str, Named] = {}
    for each in (one for label in labels for one in (label, *label.kinds)):
        named.setdefault(each.name, each)
    return named

"""Species, by whatever name people give them."""

from sqlalchemy.orm import Session

from cropscout.packs.library import templates
from cropscout.packs.outline import Label, find_label

from ..packs.service import current_pack
from ..parts import GatewayParts


def known_species(parts: GatewayParts, session: Session, pack: str) -> list[Label]:
    return parts.library.by_digest(current_pack(session, pack).digest).manifest.counted_labels


def species_called(name: str, known: list[Label]) -> Label:
    """One that no pack knows yet gets the name that teaching would give it."""
    listed = (find_label(template.labels, name) for template in templates().values())
    return find_label(known, name) or next(filter(None, listed), Label(name=name))

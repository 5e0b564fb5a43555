"""Every table, for whatever works on the whole schema."""

from .accounts import models as accounts
from .analyses import models as analyses
from .database import Record
from .packs import models as packs

__all__ = ["accounts", "analyses", "metadata", "packs"]
metadata = Record.metadata

"""Every table, for whatever works on the whole schema."""

from .accounts import models as accounts
from .analyses import models as analyses
from .database import Record
from .fields import models as fields
from .flights import models as flights
from .packs import models as packs
from .surveys import models as surveys

__all__ = ["accounts", "analyses", "fields", "flights", "metadata", "packs", "surveys"]
metadata = Record.metadata

from sqlalchemy.orm import Mapped, mapped_column

from ..database import JsonOf, Owned, Record
from .layout import Layout


class FieldRecord(Owned, Record):
    __tablename__ = "fields"

    name: Mapped[str]
    timezone: Mapped[str | None]
    layout: Mapped[Layout] = mapped_column(JsonOf(Layout), deferred=True)

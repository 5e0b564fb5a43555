from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from ..database import Owned, Record


class UserRecord(Owned, Record):
    __tablename__ = "users"

    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)  # a sign-in names no organization
    role: Mapped[str]
    password_hash: Mapped[str]


class SignInRecord(Owned, Record):
    __tablename__ = "sign_ins"

    user_id: Mapped[str] = mapped_column(sa.ForeignKey("users.id", ondelete="CASCADE"), index=True)
    secret_sha256: Mapped[str] = mapped_column(unique=True)
    expires_at: Mapped[datetime]

"""The tables of the first release."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)


def _required(name: str, kind: Any = sa.String, *rest: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest, nullable=False)


def _create(table: str, *parts: Any) -> None:
    stamps = _required("created_at", _TIME), _required("updated_at", _TIME)
    op.create_table(table, sa.Column("id", sa.String, primary_key=True), *stamps, *parts)


def _owner() -> sa.Column[Any]:
    return _required("organization_id", sa.String, sa.ForeignKey("organizations.id"))


def upgrade() -> None:
    _create("organizations", _required("name"), sa.UniqueConstraint("name"))
    _create(
        "api_keys",
        _owner(),
        _required("name"),
        _required("role"),
        _required("secret_sha256"),
        _required("from_setting", sa.Boolean),
        sa.Column("requests_per_minute", sa.Integer),
        sa.Column("revoked_at", _TIME),
        sa.UniqueConstraint("secret_sha256"),
    )
    _create(
        "packs",
        _owner(),
        _required("name"),
        _required("version"),
        _required("digest"),
        _required("description"),
        _required("current", sa.Boolean),
        sa.UniqueConstraint("organization_id", "name", "version"),
    )
    _create(
        "fields",
        _owner(),
        _required("name"),
        sa.Column("timezone", sa.String),
        _required("layout", sa.Text),
    )
    _create(
        "surveys",
        _owner(),
        _required("field_id", sa.String, sa.ForeignKey("fields.id")),
        _required("date", sa.Date),
        _required("pack"),
        sa.Column("counts", sa.Text),
        sa.Column("pose", sa.Text),
        sa.Index(None, "field_id"),
    )
    _create(
        "maps",
        _owner(),
        _required("survey_id", sa.String, sa.ForeignKey("surveys.id", ondelete="CASCADE")),
        _required("made_from"),
        _required("report", sa.Text),
        _required("geojson", sa.Text),
        _required("png", sa.LargeBinary),
        sa.UniqueConstraint("survey_id"),
    )
    _create(
        "analyses",
        _owner(),
        _required("sha256"),
        _required("subject"),
        sa.Column("survey", sa.String, sa.ForeignKey("surveys.id")),
        sa.Column("hill", sa.String),
        _required("status"),
        _required("photo", sa.Text),
        _required("pack", sa.Text),
        sa.Column("external_id", sa.String),
        sa.Column("result", sa.Text),
        _required("reading", sa.LargeBinary),
        sa.Column("error", sa.Text),
        sa.Column("pruned_at", _TIME),
        _required("queued_at", _TIME),
        _required("due_at", _TIME),
        _required("turn", sa.BigInteger),
        _required("attempts", sa.Integer),
        sa.Column("lease", sa.String),
        _required("trace", sa.JSON),
        sa.UniqueConstraint("organization_id", "sha256", "subject"),
        sa.Index(None, "organization_id", "created_at", "id"),
        sa.Index(None, "organization_id", "updated_at"),
        sa.Index(None, "organization_id", "external_id"),
        sa.Index(None, "status", "turn"),
        sa.Index(None, "survey"),
    )
    _create(
        "earlier_results",
        _owner(),
        _required("analysis_id", sa.String, sa.ForeignKey("analyses.id", ondelete="CASCADE")),
        _required("pack", sa.Text),
        _required("result", sa.Text),
        sa.Index(None, "analysis_id"),
    )
    _create("photo_holds", _owner(), _required("sha256"), _required("until", _TIME))
    op.execute(
        "INSERT INTO organizations (id, name, created_at, updated_at) VALUES"
        " ('00000000-0000-0000-0000-000000000000', 'default', CURRENT_TIMESTAMP, CURRENT_TIMESTAMP)"
    )

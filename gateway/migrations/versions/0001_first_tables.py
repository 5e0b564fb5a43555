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


def _optional(name: str, kind: Any = sa.String, *rest: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest)


def _link(
    name: str, table: str, on_delete: str | None = None, optional: bool = False
) -> sa.Column[Any]:
    return sa.Column(
        name, sa.String, sa.ForeignKey(f"{table}.id", ondelete=on_delete), nullable=optional
    )


def _owned(table: str, *parts: Any) -> None:
    _create(table, _link("organization_id", "organizations"), *parts)


def _job() -> list[sa.Column[Any]]:
    return [
        _required("status"),
        _required("due_at", _TIME),
        _required("attempts", sa.Integer),
        _optional("lease"),
    ]


def _about() -> list[sa.Column[Any]]:
    places = _link("trap", "traps", "CASCADE", True), _link("field", "fields", "CASCADE", True)
    return [_required("kind"), _optional("threshold", sa.Double), *places]


def upgrade() -> None:
    _create("organizations", _required("name"), sa.UniqueConstraint("name"))
    op.execute(
        "INSERT INTO organizations (id, name, created_at, updated_at) VALUES"
        " ('00000000-0000-0000-0000-000000000000', 'default', CURRENT_TIMESTAMP, CURRENT_TIMESTAMP)"
    )
    for create in (_traps, _fields, _users, _keys_and_packs, _analyses, _alerts, _webhooks):
        create()


def _traps() -> None:
    _owned(
        "traps",
        _required("settings", sa.Text),
        _optional("board", sa.Text),
        _optional("trend", sa.Text),
        _optional("last_reading_at", _TIME),
        _optional("temperatures", sa.Text),
        _optional("unchecked"),
        sa.Index(None, "unchecked"),
        sa.Index(None, "organization_id", "created_at", "id"),
    )
    _owned(
        "trap_events",
        _link("trap_id", "traps", "CASCADE"),
        _required("kind"),
        _required("at", _TIME),
        _optional("counts", sa.JSON),
        _optional("note"),
        _required("by"),
        sa.UniqueConstraint("trap_id", "at", "kind"),
    )


def _fields() -> None:
    _owned("fields", _required("name"), _optional("timezone"), _required("layout", sa.Text))
    _owned(
        "surveys",
        _link("field_id", "fields"),
        _required("date", sa.Date),
        _required("pack"),
        _optional("counts", sa.Text),
        _optional("pose", sa.Text),
        _optional("unchecked"),
        sa.Index(None, "unchecked"),
        sa.Index(None, "field_id"),
    )
    _owned(
        "maps",
        _link("survey_id", "surveys", "CASCADE"),
        _required("made_from"),
        _required("report", sa.Text),
        _required("geojson", sa.Text),
        _required("png", sa.LargeBinary),
        sa.UniqueConstraint("survey_id"),
    )


def _users() -> None:
    _owned(
        "users",
        *map(_required, ("name", "folded_name", "role", "password_hash")),
        sa.UniqueConstraint("folded_name"),
    )
    _owned(
        "sign_ins",
        _link("user_id", "users", "CASCADE"),
        _required("secret_sha256"),
        _required("expires_at", _TIME),
        sa.UniqueConstraint("secret_sha256"),
        sa.Index(None, "user_id"),
    )


def _keys_and_packs() -> None:
    _owned(
        "api_keys",
        _required("name"),
        _required("role"),
        _required("secret_sha256"),
        _required("from_setting", sa.Boolean),
        _optional("requests_per_minute", sa.Integer),
        _link("trap_id", "traps", "CASCADE", True),
        _optional("revoked_at", _TIME),
        sa.UniqueConstraint("secret_sha256"),
        sa.Index(None, "trap_id"),
    )
    _owned(
        "packs",
        _required("name"),
        _required("version"),
        _required("digest"),
        _required("description"),
        _required("current", sa.Boolean),
        sa.UniqueConstraint("organization_id", "name", "version"),
    )
    _owned(
        "teachings",
        *_job(),
        _required("pack"),
        _optional("result", sa.Text),
        _optional("error", sa.Text),
        sa.Index(None, "status", "due_at"),
    )


def _analyses() -> None:
    _owned(
        "analyses",
        *_job(),
        *map(_required, ("sha256", "subject", "pack_name")),
        *map(_optional, ("hill", "external_id")),
        _link("trap", "traps", optional=True),
        _link("survey", "surveys", optional=True),
        *(_required(name, sa.Boolean) for name in ("baseline", "is_tracked", "is_stale")),
        *(_required(name, sa.Text) for name in ("photo", "pack")),
        *(_optional(name, sa.Text) for name in ("catch", "error", "gist")),
        *(_required(name, _TIME) for name in ("taken_at", "queued_at")),
        _optional("pruned_at", _TIME),
        _required("needs_review", sa.Boolean),
        _optional("least_certainty", sa.Double),
        _required("turn", sa.BigInteger),
        _required("trace", sa.JSON),
        # The large ones come last, since SQLite reads a row from its start.
        *(_optional(name, sa.Text) for name in ("result", "reviewed", "reviews")),
        *(_required(name, sa.LargeBinary) for name in ("history", "reading")),
        sa.UniqueConstraint("organization_id", "sha256", "subject"),
        sa.Index(
            "ix_analyses_listed",
            *("organization_id", "created_at", "id"),
            *("taken_at", "subject", "pack_name", "status", "needs_review"),
        ),
        sa.Index(None, "organization_id", "pack_name", "least_certainty", "trap"),
        sa.Index(None, "organization_id", "updated_at"),
        sa.Index(None, "organization_id", "external_id"),
        sa.Index(None, "status", "turn"),
        sa.Index(None, "survey", "organization_id", "created_at", "id"),
        sa.Index(None, "trap", "taken_at", "sha256"),
        sa.Index(None, "trap", "organization_id", "created_at", "id"),
        sa.Index(None, "is_stale", "trap", "taken_at", "sha256"),
        sa.Index(
            "ix_analyses_unfinished",
            *("organization_id", "trap", "status", "turn"),
            sqlite_where=(unfinished := sa.text("status IN ('queued', 'running')")),
            postgresql_where=unfinished,
        ),
    )
    _owned(
        "earlier_results",
        _link("analysis_id", "analyses", "CASCADE"),
        _required("pack", sa.Text),
        _required("result", sa.Text),
        sa.Index(None, "analysis_id"),
    )
    _owned("photo_holds", _required("sha256"), _required("until", _TIME))


def _alerts() -> None:
    _owned(
        "alert_rules",
        *_about(),
        _required("days", sa.Integer),
        _optional("species"),
        _required("cooldown_hours", sa.Double),
    )
    _owned(
        "alerts",
        *_about(),
        _link("rule", "alert_rules", "SET NULL", True),
        _link("survey", "surveys", "CASCADE", True),
        _required("cause"),
        _required("value", sa.Double),
        _required("message"),
        _optional("acknowledged_at", _TIME),
        _optional("acknowledged_by"),
        sa.Index(None, "rule", "trap", "field"),
        sa.Index(None, "organization_id", "created_at", "id"),
    )


def _webhooks() -> None:
    _owned(
        "webhooks",
        _required("url"),
        _required("events", sa.JSON),
        _required("secret"),
        sa.Index(None, "organization_id"),
    )
    _owned(
        "deliveries",
        *_job(),
        _link("webhook_id", "webhooks", "CASCADE"),
        _required("event"),
        _required("body", sa.Text),
        _required("log", sa.Text),
        sa.Index(None, "status", "due_at"),
        sa.Index(None, "webhook_id", "created_at", "id"),
    )

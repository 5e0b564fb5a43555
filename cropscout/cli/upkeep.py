"""Commands that look after an installation's data."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from cropscout.settings import Settings

from . import output

if TYPE_CHECKING:
    from cropscout.gateway.transfer import Copied

Folder = Annotated[Path, Argument(file_okay=False)]


def migrate() -> None:
    """Bring the database up to this release. Safe to repeat."""
    from cropscout.gateway.parts import open_database

    with open_database(Settings()):
        print("The database is up to date.")


def prune(
    older_than_days: Annotated[int, Option(min=0, max=36500, help="Since the photo was analysed.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
) -> None:
    """Delete old photos, in every organization. Their results stay."""
    from cropscout.gateway.analyses import retention
    from cropscout.gateway.database import now
    from cropscout.gateway.parts import open_parts

    with open_parts(Settings()) as parts:
        count = retention.prune(parts, now() - timedelta(days=older_than_days), dry_run)
    print(f"{'Would prune' if dry_run else 'Pruned'} the photos of {count} analyses.")


def backup(folder: Folder) -> None:
    """Copy all records, photos and packs into a new folder, while the server runs."""
    from cropscout.gateway import transfer
    from cropscout.gateway.parts import open_database
    from cropscout.stores import open_store

    settings = Settings()
    with open_database(settings) as database:
        _report(transfer.back_up(database, open_store(settings), folder))


def restore(folder: Folder) -> None:
    """Fill an empty installation from a backup, or from a stopped server's data folder."""
    from cropscout.gateway import transfer
    from cropscout.gateway.accounts.service import ensure_admin_key
    from cropscout.gateway.parts import open_database
    from cropscout.stores import open_store

    settings = Settings()
    with open_database(settings) as database:
        _report(transfer.restore(folder, database, open_store(settings)))
        if settings.admin_key:
            ensure_admin_key(database, settings)


def _report(copied: "Copied") -> None:
    print(f"Copied {copied.records} records and {copied.objects} objects.")
    if copied.missing:
        output.err.print(f"error: {copied.missing} photos or packs were missing from the source")
        raise Exit(1)

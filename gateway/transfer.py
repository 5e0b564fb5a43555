"""Copy a whole installation to or from a data folder: to back up, restore, or move to a cluster."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from cropscout.errors import Code, CropScoutError
from cropscout.stores import OBJECTS_FOLDER, Store, pack_key, photo_key
from cropscout.stores.folder import FolderStore

from .analyses.models import AnalysisRecord
from .database import EVERYONE, SQLITE_FILE, Database
from .fields.models import FieldRecord
from .migrations import migrate
from .packs.models import PackRecord
from .tables import metadata
from .traps.models import TrapRecord

BATCH = 200


@dataclass
class Copied:
    records: int = 0
    objects: int = 0
    missing: int = 0  # objects that a record names and the source no longer has


def back_up(database: Database, store: Store, folder: Path) -> Copied:
    """Safe while the server runs. The database file appears last, so it marks a whole backup."""
    if folder.exists() and any(folder.iterdir()):
        raise CropScoutError(Code.CONFLICT, f"{folder} is not empty")
    partial = f"{SQLITE_FILE}.partial"
    with closing(Database.in_folder(folder, partial)) as target:
        migrate(target)
        copied = _copy(database, store, target, FolderStore(folder / OBJECTS_FOLDER))
    (folder / partial).rename(folder / SQLITE_FILE)
    return copied


def restore(folder: Path, database: Database, store: Store) -> Copied:
    """Into an installation with only organizations, users and keys, which it replaces."""
    if not (folder / SQLITE_FILE).is_file():
        raise CropScoutError(Code.NOT_FOUND, f"{folder} holds no {SQLITE_FILE}")
    with tempfile.TemporaryDirectory() as scratch:
        # An older schema is migrated on a copy, so the backup stays as it is and may be read-only.
        for file in folder.glob(f"{SQLITE_FILE}*"):
            shutil.copyfile(file, Path(scratch, file.name))
        with closing(Database.in_folder(Path(scratch))) as source:
            migrate(source)
            return _copy(source, FolderStore(folder / OBJECTS_FOLDER), database, store)


def _copy(source: Database, source_store: Store, target: Database, target_store: Store) -> Copied:
    copied = Copied()
    target_store.prepare()
    with source.read(EVERYONE) as reading, target.write(EVERYONE) as writing:
        if not source.is_embedded:  # one snapshot for all tables, as SQLite gives anyway
            reading.connection(execution_options={"isolation_level": "REPEATABLE READ"})
        if not target.is_embedded:  # nothing may arrive between the check and the copy
            writing.execute(sa.text(f"LOCK TABLE {', '.join(metadata.tables)} IN EXCLUSIVE MODE"))
        for kind in (AnalysisRecord, PackRecord, FieldRecord, TrapRecord):
            if writing.scalar(sa.select(kind.id).limit(1)):
                message = f"this installation already has {kind.__tablename__}"
                raise CropScoutError(Code.CONFLICT, message)
        for table in reversed(metadata.sorted_tables):
            writing.execute(table.delete())
        for table in metadata.sorted_tables:
            rows = reading.execute(table.select().execution_options(yield_per=BATCH))
            for batch in rows.mappings().partitions():
                writing.execute(table.insert(), [dict(row) for row in batch])
                copied.records += len(batch)
        for key in _object_keys(reading):
            if (content := source_store.get(key)) is None:
                copied.missing += 1
            else:
                target_store.put(key, content)
                copied.objects += 1
    return copied


def _object_keys(session: sa.orm.Session) -> Iterator[str]:
    digests = set(session.scalars(sa.select(PackRecord.digest)))
    for record in session.scalars(sa.select(AnalysisRecord).execution_options(yield_per=BATCH)):
        digests.add(record.pack.digest)
        if not record.pruned_at:
            yield photo_key(record.source.stored)
    yield from map(pack_key, filter(None, digests))  # a template has none

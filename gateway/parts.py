"""Everything that the gateway's work depends on, opened from the settings."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from cropscout.packs.library import Library
from cropscout.rpc.client import Clients
from cropscout.services.hosting import connect
from cropscout.settings import Settings
from cropscout.stores import Store, open_store

from .database import Database
from .migrations import migrate


@dataclass(frozen=True)
class GatewayParts:
    settings: Settings
    database: Database
    clients: Clients
    store: Store  # for packs; photos go through ingest
    library: Library


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    with closing(Database.open(settings)) as database:
        migrate(database)
        yield database


@contextmanager
def open_parts(settings: Settings) -> Iterator[GatewayParts]:
    with open_database(settings) as database, connect(settings) as clients:
        store = open_store(settings)
        yield GatewayParts(settings, database, clients, store, Library(store))

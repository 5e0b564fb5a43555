"""Put services together from the settings, and reach them wherever they run."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import cv2

from cropscout.packs.library import Library
from cropscout.packs.pack import Pack
from cropscout.rpc.client import Clients, Connection
from cropscout.rpc.direct import DirectConnection
from cropscout.rpc.service import Service
from cropscout.runtimes import open_runtime
from cropscout.settings import Settings
from cropscout.stores import open_store

from .classifier.servicer import Classifier
from .detector.servicer import Detector
from .geo.servicer import Geo
from .grader.servicer import Grader
from .ingest.servicer import Ingest


def build_services(
    names: Iterable[str], settings: Settings, packs: Iterable[Pack] = ()
) -> list[Service]:
    cv2.setNumThreads(1)  # photos run side by side, so a pool within each only adds contention
    store = open_store(settings)
    library = Library(store, packs)
    runtime = cache(lambda: open_runtime(settings))
    builders: dict[str, Callable[[], Service]] = {
        "ingest": lambda: Ingest(store),
        "detector": lambda: Detector(store, library, runtime()),
        "classifier": lambda: Classifier(library, runtime(), settings.workers),
        "grader": lambda: Grader(library),
        "geo": lambda: Geo(store),
    }
    return [builders[name]() for name in names]


def _host(
    names: Collection[str], settings: Settings, packs: Iterable[Pack] = ()
) -> dict[str, DirectConnection]:
    services = zip(names, build_services(names, settings, packs), strict=True)
    return {name: DirectConnection(service, settings.workers) for name, service in services}


@contextmanager
def connect(settings: Settings) -> Iterator[Clients]:
    """Host in this process each service that the settings give no address for."""
    urls = settings.service_urls
    remote = {name: Connection(name, url, settings) for name, url in urls.items() if url}
    try:
        yield Clients(_host(urls.keys() - remote, settings) | remote)
    finally:
        for connection in remote.values():
            connection.channel.close()


def host_for(packs: Iterable[Pack], settings: Settings) -> Clients:
    """All services in this process, since a remote one would not know a pack from a folder."""
    return Clients(_host(settings.service_urls, settings, packs))

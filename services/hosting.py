"""Put services together from the settings, and reach them wherever they run."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import cv2

from cropscout.packs.library import Library
from cropscout.packs.pack import Pack
from cropscout.rpc.client import Clients, Connection
from cropscout.rpc.server import Service, start_server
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


@contextmanager
def connect(settings: Settings, packs: Iterable[Pack] = ()) -> Iterator[Clients]:
    """Host, on a private socket, each service that the settings give no address for."""
    urls = settings.service_urls
    with ExitStack() as stack:
        connections = {name: Connection(name, url, settings) for name, url in urls.items() if url}
        if hosted := [name for name, url in urls.items() if not url]:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="cropscout-"))
            address = f"unix:{folder}/rpc"
            plain = settings.model_copy(update={"tls_key": None, "tls_ca": None})
            server, _ = start_server(build_services(hosted, settings, packs), address, plain)
            stack.callback(lambda: server.stop(grace=1).wait())
            connections |= {name: Connection(name, address, plain) for name in hosted}
        for connection in connections.values():
            stack.callback(connection.channel.close)
        yield Clients(connections)


@contextmanager
def host_for(packs: Iterable[Pack], settings: Settings) -> Iterator[Clients]:
    """All services in this process, since a remote one would not know a pack from a folder."""
    local = {f"{name}_url": None for name in settings.service_urls}
    with connect(settings.model_copy(update=local), packs) as clients:
        yield clients

"""Call a service that this process hosts: the same stubs and messages, with no socket between."""

import threading
from collections.abc import Callable

from cropscout.observability import context as tracing

from .service import Service, answering, are_ready


class DirectConnection:
    def __init__(self, service: Service, workers: int) -> None:
        self._service = service
        self._turns = threading.Semaphore(workers)  # bounds the photos in memory

    def unary_unary(self, path: str, **_: object) -> Callable[[object], object]:
        """The part of a channel that generated stubs use."""
        handle = getattr(self._service, method := path.rpartition("/")[2])

        def call(request: object) -> object:
            with self._turns, tracing.span(method), answering(method):
                return handle(request, None)

        return call

    def is_ready(self) -> bool:
        return are_ready([self._service])

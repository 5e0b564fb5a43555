"""The threads that do jobs and chores, and keep the leases of the jobs in hand."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Self

import sqlalchemy as sa

from cropscout.errors import CropScoutError

from ..database import Database
from . import leases
from .leases import Job, Kind

log = logging.getLogger(__name__)
POLL_S = 0.5  # how soon work accepted by another gateway, or put back, is noticed
DRAIN_S = 20


class Crew:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database, self._lease_time = database, timedelta(seconds=lease_seconds)
        self._held: dict[type[Job], set[str]] = {}
        self._nudges: dict[type[Job], threading.Semaphore] = {}
        self._threads: list[threading.Thread] = []
        self.stopping, self._drained = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        self._keeper = _repeat(self._renew, self._lease_time.total_seconds() / 4, self._drained)
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        for nudges in self._nudges.values():
            nudges.release(len(self._threads))
        deadline = time.monotonic() + DRAIN_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._drained.set()
        self._keeper.join(1)

    def staff(
        self,
        table: type[Kind],
        candidates: Callable[[], sa.Select[Kind]],
        do: Callable[[Kind], None],
        threads: int,
    ) -> None:
        held, nudges = set[str](), threading.Semaphore(0)
        self._held[table], self._nudges[table] = held, nudges

        def work_once() -> None:
            nudges.acquire(blocking=False)
            if (job := leases.claim(self._database, candidates(), self._lease_time)) is None:
                nudges.acquire(timeout=POLL_S)
                return
            held.add(lease := str(job.lease))
            try:
                do(job)
            finally:
                held.discard(lease)

        self._threads += [_repeat(work_once, 0, self.stopping) for _ in range(threads)]

    def every(self, pause_s: float, chore: Callable[[], object]) -> None:
        self._threads.append(_repeat(chore, pause_s, self.stopping))

    def nudge(self, table: type[Job]) -> None:
        self._nudges[table].release()

    def _renew(self) -> None:
        for table, held in list(self._held.items()):
            if current := held.copy():
                leases.renew(self._database, table, current, self._lease_time)


def _repeat(step: Callable[[], object], pause_s: float, stop: threading.Event) -> threading.Thread:
    def loop() -> None:
        while not stop.wait(pause_s):
            try:
                step()
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, CropScoutError))
                stop.wait(1)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread

"""The threads that run queued analyses, keep their leases, and tidy up after the dead."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Self

from cropscout.errors import Code, CropScoutError
from cropscout.observability import context as tracing

from ..parts import GatewayParts
from ..pipeline import locate, run_pipeline
from . import queue
from .models import AnalysisRecord
from .retention import sweep
from .schemas import Result
from .subjects import flight_of

log = logging.getLogger(__name__)
POLL_S = 0.5  # how soon work accepted by another gateway, or put back, is noticed
DRAIN_S = 20


class Workers:
    def __init__(self, parts: GatewayParts, on_finish: Callable[[str], None]) -> None:
        self._parts, self._on_finish = parts, on_finish
        self._lease_time = timedelta(seconds=parts.settings.lease_seconds)
        self._leases: set[str] = set()
        self._nudges = threading.Semaphore(0)
        self._stopping, self._drained = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        pause_s = self._lease_time.total_seconds() / 4
        # More than the services take at once, so that they do not idle while results are saved.
        count = 2 * self._parts.settings.workers
        self._workers = [_repeat(self._work_once, 0, self._stopping) for _ in range(count)]
        self._chores = [
            _repeat(self._tend_leases, pause_s, self._drained),
            _repeat(lambda: sweep(self._parts), 4 * pause_s, self._stopping),
        ]
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._nudges.release(len(self._workers))
        for thread in self._workers:
            thread.join(DRAIN_S / len(self._workers))
        self._drained.set()
        for thread in self._chores:
            thread.join(1)

    def nudge(self) -> None:
        self._nudges.release()

    def _work_once(self) -> None:
        self._nudges.acquire(blocking=False)
        job = queue.claim(self._parts.database, self._lease_time)
        if job is None:
            self._nudges.acquire(timeout=POLL_S)
            return
        lease = str(job.lease)
        self._leases.add(lease)
        try:
            with tracing.resumed(job.trace, "analysis"):
                self._save(job, self._analyse(job))
        finally:
            self._leases.discard(lease)
        self._on_finish(job.id)

    def _analyse(self, job: AnalysisRecord) -> Result | CropScoutError:
        try:
            pack = self._parts.library.by_digest(job.pack.digest)
            result = run_pipeline(self._parts.clients, job.source, pack)
            if pack.manifest.aerial:
                flight = flight_of(self._parts.database, job)
                locate(self._parts.clients, job.source, job.photo, result, *flight)
            return result
        except CropScoutError as error:
            log.warning("analysis %s, attempt %d: %s", job.id, job.attempts, error)
            # Sitting out an outage makes it cost one attempt. Only a photo that causes it fails.
            while error.code == Code.UNAVAILABLE and not self._stopping.wait(POLL_S):
                if all(self._parts.clients.readiness().values()):
                    break
            return error
        except Exception:
            log.exception("analysis %s, attempt %d", job.id, job.attempts)
            return CropScoutError(Code.INTERNAL, "the analysis failed; the server's log says why")

    def _save(self, job: AnalysisRecord, outcome: Result | CropScoutError) -> None:
        """Keeps trying while the database is down or full."""
        while True:
            with suppress(CropScoutError):
                return queue.finish(self._parts.database, job, outcome)
            if self._stopping.wait(POLL_S):
                return None

    def _tend_leases(self) -> None:
        if leases := self._leases.copy():
            queue.renew(self._parts.database, leases, self._lease_time)
        if count := queue.recover(self._parts.database):
            log.warning("took back %d analyses from a worker that stopped", count)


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

"""Let a request wait for its analysis without holding a thread."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from cropscout.errors import CropScoutError

from ..work.status import UNFINISHED
from .models import AnalysisRecord

MAX_WAIT_S = 60
POLL_S = 0.25  # for an analysis that another gateway runs


def preferred_wait_s(prefer: str) -> int:
    """From an RFC 7240 Prefer header."""
    match = re.search(r'(?:^|,)\s*wait\s*=\s*"?(\d{1,9})', prefer, re.IGNORECASE)
    return min(int(match[1]), MAX_WAIT_S) if match else 0


class Waiting:
    def __init__(self) -> None:
        self._wakers: dict[Callable[[], object], str] = {}

    def finished(self, analysis_id: str) -> None:
        """Call from any thread."""
        for wake, awaited_id in self._wakers.copy().items():
            if awaited_id == analysis_id:
                wake()

    async def until_finished(
        self, record: AnalysisRecord, reload: Callable[[], AnalysisRecord], seconds: float
    ) -> AnalysisRecord:
        loop, event, deadline = (
            asyncio.get_running_loop(),
            asyncio.Event(),
            time.monotonic() + seconds,
        )

        def wake() -> None:
            loop.call_soon_threadsafe(event.set)

        self._wakers[wake] = record.id
        try:
            while record.status in UNFINISHED and time.monotonic() < deadline:
                with suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), POLL_S)
                event.clear()
                try:
                    record = await run_in_threadpool(reload)
                except CropScoutError:  # the photo is accepted, whatever has happened since
                    break
            return record
        finally:
            del self._wakers[wake]

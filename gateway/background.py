"""All that a gateway does between requests."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from .alerts import watching
from .analyses import queue, retention, working
from .analyses.models import AnalysisRecord
from .parts import GatewayParts
from .teaching import service as teaching
from .teaching.models import TeachingRecord
from .traps import tracking
from .webhooks import delivery
from .webhooks.models import DeliveryRecord
from .work.crew import Crew


@contextmanager
def run_background(
    parts: GatewayParts, on_finish: Callable[[AnalysisRecord], None]
) -> Iterator[Crew]:
    """`on_finish` gets each analysis that this gateway has worked on."""
    lease_s = parts.settings.lease_seconds
    with Crew(parts.database, lease_s) as crew:
        analyse = partial(working.work_on, parts, crew.stopping, on_finish)
        # A remote detector would idle while results are saved; here, more threads only contend.
        threads = parts.settings.workers * (2 if parts.settings.detector_url else 1)
        crew.staff(AnalysisRecord, queue.waiting, analyse, threads)
        crew.staff(DeliveryRecord, delivery.waiting, partial(delivery.deliver, parts), 4)
        if teaching.is_installed():
            crew.staff(TeachingRecord, teaching.waiting, partial(teaching.teach, parts), 1)
        crew.every(lease_s / 4, partial(queue.recover, parts))
        crew.every(1, partial(tracking.catch_up, parts))
        crew.every(1, partial(watching.check_changes, parts))
        crew.every(4 * lease_s, partial(watching.check_silence, parts))
        crew.every(lease_s, partial(retention.sweep, parts))
        crew.every(3600, partial(delivery.forget_old, parts))
        yield crew

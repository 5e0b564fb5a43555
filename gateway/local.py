"""Analyse files with no database: the same services and pipeline, and nothing stored."""

import atexit
import os
import signal
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from multiprocessing import get_context, parent_process
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import Any, TypeVar

from cropscout.errors import CropScoutError
from cropscout.packs.pack import Pack
from cropscout.photos import read_file
from cropscout.rpc.client import Clients
from cropscout.services.hosting import host_for
from cropscout.settings import Settings, usable_cores
from cropscout.v1.common_pb2 import PhotoSource
from cropscout.v1.ingest_pb2 import InspectPhotoRequest

from .analyses.annotating import annotate
from .analyses.facts import PhotoFacts, printable
from .analyses.schemas import Analysis, Failure, PackUsed
from .flights.locating import locate
from .pipeline import run_pipeline
from .work.status import Status

ANNOTATED_SIDE_PX = 3072
# Threads lose a third of their time to Python's lock, but a process takes a second to start.
PROCESSES_FROM = 200  # photos
CHUNK = 16
Task = tuple[Path, Path | None]  # a photo, and where its annotated picture goes
Done = TypeVar("Done")
_hosted: list[tuple[Pack, Clients, Settings]] = []  # in a worker process


def analyse_files(
    paths: Sequence[Path],
    pack: Pack,
    clients: Clients,
    settings: Settings,
    pictures: Mapping[Path, Path] | None = None,
) -> Iterator[tuple[Path, Analysis]]:
    """In order, with a bounded number in progress."""
    tasks = [(path, (pictures or {}).get(path)) for path in paths]
    if len(tasks) < PROCESSES_FROM or settings.workers == 1:
        yield from _in_threads(pack, clients, settings, tasks)
        return
    context, chunks = (
        get_context("spawn"),
        (tasks[n : n + CHUNK] for n in range(0, len(tasks), CHUNK)),
    )
    start = pack, settings, context.Value("i")
    with ProcessPoolExecutor(settings.workers, context, _host, start) as pool:
        for results in _in_order(pool, _analyse_in_worker, chunks, 2 * settings.workers):
            yield from results


def _in_order(
    pool: Executor, work: Callable[[Any], Done], items: Iterable[Any], ahead: int
) -> Iterator[Done]:
    pending: deque[Future[Done]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _in_threads(
    pack: Pack, clients: Clients, settings: Settings, tasks: list[Task]
) -> Iterator[tuple[Path, Analysis]]:
    threads = 3 * settings.workers  # so that the detector always has a photo waiting
    with ThreadPoolExecutor(threads) as pool:
        yield from _in_order(pool, partial(_analyse, pack, clients, settings), tasks, 2 * threads)


def _host(pack: Pack, settings: Settings, started: "Synchronized[int]") -> None:
    """Give a worker process its own services, for as long as its parent lives."""

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            stack.close()
            os._exit(1)

    # Its threads hand each photo on to one another, which is quickest on one core.
    if hasattr(os, "sched_setaffinity") and settings.workers == usable_cores():
        with started.get_lock():
            os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[started.value]})
            started.value += 1
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register((stack := ExitStack()).close)
    alone = settings.model_copy(update={"workers": 1})
    _hosted.append((pack, stack.enter_context(host_for([pack], alone)), alone))
    threading.Thread(target=follow_parent, daemon=True).start()


def _analyse_in_worker(tasks: list[Task]) -> list[tuple[Path, Analysis]]:
    return list(_in_threads(*_hosted[0], tasks))


def _analyse(pack: Pack, clients: Clients, settings: Settings, task: Task) -> tuple[Path, Analysis]:
    path, picture = task
    photo, result, failure = PhotoFacts(name=printable(path.name)), None, None
    try:
        source = PhotoSource(content=read_file(path))
        info = clients.ingest.InspectPhoto(InspectPhotoRequest(photo=source)).info
        photo = PhotoFacts.of(photo.name, info, settings.timezone)
        result = run_pipeline(clients, source, pack)
        if pack.manifest.aerial:
            locate(clients, source, photo, result)
        if picture:
            picture.write_bytes(
                annotate(clients, source, pack.manifest, result.findings, ANNOTATED_SIDE_PX)
            )
    except CropScoutError as error:
        result, failure = None, Failure.of(error)
    # As on the server, the same bytes and pack are one analysis.
    identity = f"{photo.sha256 or printable(str(path))}/{pack.digest}"
    analysis = Analysis(
        id=str(uuid.uuid5(uuid.NAMESPACE_OID, identity)),
        status=Status.FAILED if failure else Status.DONE,
        pack=PackUsed.of(pack),
        photo=photo,
        error=failure,
        created_at=(finished_at := datetime.now(UTC)),
        updated_at=finished_at,
    )
    return path, analysis.with_result(result)

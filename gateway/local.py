"""Analyse files with no database: the same services and pipeline, and nothing stored."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from cropscout.errors import CropScoutError
from cropscout.packs.pack import Pack
from cropscout.photos import read_file
from cropscout.rpc.client import Clients
from cropscout.settings import Settings
from cropscout.v1.common_pb2 import PhotoSource
from cropscout.v1.ingest_pb2 import InspectPhotoRequest

from .analyses.annotating import annotate
from .analyses.facts import PhotoFacts, printable
from .analyses.schemas import Analysis, Failure, PackUsed
from .flights.locating import locate
from .pipeline import run_pipeline
from .work.status import Status

ANNOTATED_SIDE_PX = 3072
SavePicture = Callable[[Path, bytes], None]


def analyse_files(
    paths: Iterable[Path],
    pack: Pack,
    clients: Clients,
    settings: Settings,
    save_picture: SavePicture | None = None,
) -> Iterator[tuple[Path, Analysis]]:
    """In order, with a bounded number in progress."""
    threads = 3 * settings.workers  # so that the detector always has a photo waiting
    pending: deque[Future[tuple[Path, Analysis]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for path in paths:
            pending.append(pool.submit(_analyse, path, pack, clients, settings, save_picture))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _analyse(
    path: Path, pack: Pack, clients: Clients, settings: Settings, save_picture: SavePicture | None
) -> tuple[Path, Analysis]:
    photo, result, failure = PhotoFacts(name=printable(path.name)), None, None
    try:
        source = PhotoSource(content=read_file(path))
        info = clients.ingest.InspectPhoto(InspectPhotoRequest(photo=source)).info
        photo = PhotoFacts.of(photo.name, info, settings.timezone)
        result = run_pipeline(clients, source, pack)
        if pack.manifest.aerial:
            locate(clients, source, photo, result)
        if save_picture:
            save_picture(path, annotate(clients, source, pack, result.findings, ANNOTATED_SIDE_PX))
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

"""Run `cropscout teach` on a pack's reviewed findings, in a process of its own."""

import importlib.util
import logging
import os
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from cropscout.errors import Code, CropScoutError
from cropscout.packs.pack import Pack

from ..analyses.models import AnalysisRecord
from ..analyses.schemas import Failure, PackUsed
from ..database import now
from ..packs import service as packs
from ..parts import GatewayParts
from ..reviews import exports
from ..work import leases
from ..work.status import UNFINISHED, Status
from .models import TeachingRecord

log = logging.getLogger(__name__)
MAX_ATTEMPTS = 3
TIME_LIMIT_S = 2 * 3600


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("huggingface_hub", "safetensors")))


def waiting() -> sa.Select[TeachingRecord]:
    return leases.due(TeachingRecord, *UNFINISHED).order_by(TeachingRecord.due_at)


def teach(parts: GatewayParts, job: TeachingRecord) -> None:
    result = error = None
    try:
        if job.attempts > MAX_ATTEMPTS:
            raise CropScoutError(Code.INTERNAL, f"its worker stopped {MAX_ATTEMPTS} times")
        with tempfile.TemporaryDirectory(prefix="cropscout-") as folder:
            pack = _taught(parts, job, Path(folder))
        packs.adopt(parts, job.organization_id, pack)
        result = PackUsed.of(pack)
    except CropScoutError as caught:
        error = Failure.of(caught)
    with parts.database.write(job.organization_id) as session:
        if record := leases.take_back(session, job):
            if error and error.code == Code.UNAVAILABLE and job.attempts < MAX_ATTEMPTS:
                record.status, record.due_at = Status.QUEUED, now() + timedelta(seconds=30)
            else:
                record.status = Status.FAILED if error else Status.DONE
                record.result, record.error = result, error


def _taught(parts: GatewayParts, job: TeachingRecord, folder: Path) -> Pack:
    with parts.database.read(job.organization_id) as session:
        base = parts.library.by_digest(packs.current_pack(session, job.pack).digest)
        version = base.manifest.next_version("t")
        while packs.find_version(session, job.pack, version):
            version = base.revised(version=version).manifest.next_version("t")
    base.write_folder(folder / "base")
    (folder / "reviews").mkdir()
    records = exports.reviewed(parts, job.organization_id, AnalysisRecord.pack_name == job.pack)
    for name, content in exports.crop_files(parts, records):
        (folder / "reviews" / name).parent.mkdir(exist_ok=True)
        (folder / "reviews" / name).write_bytes(content)

    command = [sys.executable, "-m", "cropscout", "teach", "reviews", "--from", "./base"]
    command += ["--out", "out", "--name", job.pack, "--version", version]
    # It needs no store, database or Triton, so it gets none of their secrets.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CROPSCOUT_")}
    backbone = parts.settings.backbone
    environment["CROPSCOUT_BACKBONE"] = (
        str(Path(backbone).resolve()) if Path(backbone).is_dir() else backbone
    )
    environment["CROPSCOUT_WORKERS"] = str(parts.settings.workers)
    try:
        run = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT_S,
        )
    except subprocess.TimeoutExpired as error:
        raise CropScoutError(Code.INTERNAL, "teaching took over two hours") from error
    if run.returncode == 2:
        raise CropScoutError(Code.DATA_INVALID, run.stderr.rpartition("error: ")[2].strip())
    if run.returncode:
        log.error("teaching %s: %s", job.id, run.stderr[-2000:])
        raise CropScoutError(Code.INTERNAL, "teaching failed; the server's log says why")
    return Pack.from_folder(folder / "out")

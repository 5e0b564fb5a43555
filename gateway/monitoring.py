"""Routes for probes and for Prometheus."""

from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from cropscout.errors import Code, CropScoutError
from cropscout.observability.metrics import DEPENDENCY_UP, QUEUE_AGE, QUEUE_DEPTH

from .accounts.roles import Role
from .accounts.service import DEFAULT_ORGANIZATION_ID
from .analyses import queue
from .database import EVERYONE, now
from .dependencies import Parts

router = APIRouter(tags=["monitoring"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def check_liveness() -> Health:
    return Health()


@router.get("/readyz")
def check_readiness(parts: Parts) -> Health:
    """Ready means that photos can be accepted. They wait safely while a later stage is down."""
    with parts.database.read(EVERYONE) as session:
        session.execute(sa.select(1))
    if not parts.clients.connections["ingest"].is_ready():
        raise CropScoutError(Code.UNAVAILABLE, "the ingest service or its store is not ready")
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request, parts: Parts) -> Response:
    """They span all organizations, so they take the metrics token or a default admin's key."""
    caller = getattr(request.state, "caller", None)
    if caller and (caller.organization_id, caller.role) != (DEFAULT_ORGANIZATION_ID, Role.ADMIN):
        raise CropScoutError(Code.FORBIDDEN, "this needs an admin of the default organization")
    up = parts.clients.readiness() | {"database": True}
    try:
        depth, oldest = queue.depth_and_oldest(parts.database)
        QUEUE_DEPTH.set(depth)
        QUEUE_AGE.set((now() - oldest).total_seconds() if oldest else 0)
    except CropScoutError:
        up["database"] = False
    for dependency, is_up in up.items():
        DEPENDENCY_UP.labels(dependency).set(is_up)
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

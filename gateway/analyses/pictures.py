"""Routes that answer with an analysis's photo."""

from collections.abc import AsyncIterator
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response

from cropscout.errors import Code, CropScoutError
from cropscout.photos import MAX_PREVIEW_PX, MEDIA_TYPES
from cropscout.v1.ingest_pb2 import GetOriginalRequest, RenderPreviewRequest

from ..dependencies import Identifier, Parts, Viewer
from . import service
from .models import AnalysisRecord


async def _bound_memory(request: Request) -> AsyncIterator[None]:
    async with request.app.state.photos_in_memory:
        yield


def _stored(analysis_id: Identifier, caller: Viewer, parts: Parts) -> AnalysisRecord:
    return service.with_photo(service.get(parts, caller.organization_id, analysis_id))


def _picture(*media_types: str) -> dict[str, Any]:
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


router = APIRouter(
    prefix="/analyses/{analysis_id}",
    tags=["analyses"],
    dependencies=[Depends(_bound_memory, scope="function")],
)
Stored = Annotated[AnalysisRecord, Depends(_stored)]
Size = Annotated[int, Query(ge=16, le=MAX_PREVIEW_PX, description="The long side, in pixels")]


@router.get("/original", **_picture(*MEDIA_TYPES.values()))
def get_original(record: Stored, parts: Parts) -> Response:
    """The very bytes that were sent."""
    reply = parts.clients.ingest.GetOriginal(GetOriginalRequest(photo=record.source.stored))
    disposition = f"attachment; filename*=UTF-8''{quote(record.photo.name, safe='')}"
    return Response(
        reply.content, 200, {"Content-Disposition": disposition}, record.photo.media_type
    )


@router.get("/preview", **_picture("image/jpeg"))
def get_preview(record: Stored, parts: Parts, size: Size = 1024) -> Response:
    """Upright, and without metadata."""
    return _render(parts, RenderPreviewRequest(photo=record.source, long_side_px=size))


@router.get("/annotated", **_picture("image/jpeg"))
def get_annotated(record: Stored, parts: Parts, size: Size = 2048) -> Response:
    """The preview with the findings drawn on it."""
    if record.result is None:
        raise CropScoutError(Code.CONFLICT, f"the analysis is {record.status}, with no result")
    boxes = [finding.as_detection() for finding in record.result.findings]
    request = RenderPreviewRequest(photo=record.source, long_side_px=size, detections=boxes)
    return _render(parts, request)


def _render(parts: Parts, request: RenderPreviewRequest) -> Response:
    return Response(parts.clients.ingest.RenderPreview(request).jpeg, media_type="image/jpeg")

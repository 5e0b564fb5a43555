"""Answers that are files."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from fastapi import Response

from cropscout.sheets import write_sheet

CSV, GEOJSON = "text/csv", "application/geo+json"


def serves(*media_types: str) -> dict[str, Any]:
    """The options of a route that answers with a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def attachment(name: str, content: bytes, media_type: str | None) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, 200, {"Content-Disposition": disposition}, media_type)


def csv_response(name: str, rows: Iterable[Iterable[object]]) -> Response:
    return attachment(name, write_sheet(rows), CSV)

"""The door: every request is identified, authenticated and bounded before its body is read.

It stands in front of the router, so a new route is closed unless it is listed as open here.
"""

import hmac
import logging
import math
import time
from collections import Counter
from fnmatch import fnmatchcase

from fastapi.security.utils import get_authorization_scheme_param
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cropscout import photos
from cropscout.errors import Code, CropScoutError
from cropscout.observability import context as tracing
from cropscout.observability.metrics import HTTP_SECONDS
from cropscout.packs import pack

from .accounts.models import ApiKey
from .accounts.service import authenticate
from .fields import importing
from .parts import GatewayParts
from .problems import problem_response

log = logging.getLogger(__name__)
OPEN_PATHS = {"/healthz", "/readyz", "/openapi.json"}
SMALL_BODY_BYTES = 2**16
UPLOADS = {  # by the pattern of their path
    "/v1/fields/*/layout": (importing.MAX_BYTES, Code.REQUEST_TOO_LARGE),
    "/v1/reviews": (2**20, Code.REQUEST_TOO_LARGE),
    "/v1/traps/*/temperatures": (2**20, Code.REQUEST_TOO_LARGE),
    "/v1/packs/*/calibrate": (2**20, Code.REQUEST_TOO_LARGE),
    "/v1/analyses": (photos.MAX_BYTES, Code.PHOTO_TOO_LARGE),
    "/v1/packs": (pack.MAX_BYTES, Code.REQUEST_TOO_LARGE),
}


class Guard:
    def __init__(self, app: ASGIApp, parts: GatewayParts) -> None:
        self._app, self._parts, self._settings = app, parts, parts.settings
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._uploads: Counter[str] = Counter()  # in progress, by organization

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS:
            return await self._app(scope, receive, send)
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0

        async def send_labelled(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                labels = {tracing.HEADER: request_id, "X-Content-Type-Options": "nosniff"}
                MutableHeaders(scope=message).update(labels)
            await send(message)

        with tracing.resumed(headers, scope["method"]) as request_id:
            try:
                await self._admit(scope, headers, receive, send_labelled)
            except Exception as error:
                if status:
                    raise
                await problem_response(error)(scope, receive, send_labelled)
            seconds = time.perf_counter() - started
            HTTP_SECONDS.labels(getattr(scope.get("route"), "name", "none"), status).observe(
                seconds
            )
            log.info("%s %r %d in %.0f ms", scope["method"], scope["path"], status, seconds * 1000)
        return None

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        scheme, secret = get_authorization_scheme_param(headers.get("authorization"))
        secret = secret if scheme.lower() == "bearer" else ""
        if scope["path"] == "/metrics" and self._is_metrics_token(secret):
            return await self._app(scope, receive, send)
        key = (
            await run_in_threadpool(authenticate, self._parts.database, secret) if secret else None
        )
        if key is None:
            message = "send a valid API key, as 'Authorization: Bearer KEY'"
            raise CropScoutError(Code.UNAUTHENTICATED, message)
        scope.setdefault("state", {})["key"] = key
        if refusal := self._rate_refusal(key):
            return await refusal(scope, receive, send)

        limits = (UPLOADS[path] for path in UPLOADS if fnmatchcase(scope["path"], path))
        upload = next(limits, None) if scope["method"] == "POST" else None
        receive = _bounded(receive, headers, *(upload or (0, Code.REQUEST_TOO_LARGE)))
        if upload is None:
            return await self._app(scope, receive, send)
        if self._uploads[key.organization_id] >= self._settings.max_uploads:
            message = f"your organization has {self._settings.max_uploads} uploads in progress"
            raise CropScoutError(Code.TOO_BUSY, message)
        self._uploads[key.organization_id] += 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._uploads[key.organization_id] -= 1

    def _is_metrics_token(self, secret: str) -> bool:
        token = self._settings.metrics_token
        return bool(
            token and hmac.compare_digest(secret.encode(), token.get_secret_value().encode())
        )

    def _rate_refusal(self, key: ApiKey) -> ASGIApp | None:
        rate = RateLimitItemPerMinute(key.requests_per_minute or self._settings.requests_per_minute)
        if self._limiter.hit(rate, key.id):
            return None
        message = f"this key may make {rate.amount} requests a minute"
        response = problem_response(CropScoutError(Code.RATE_LIMITED, message))
        wait_s = self._limiter.get_window_stats(rate, key.id).reset_time - time.time()
        response.headers["Retry-After"] = str(max(1, math.ceil(wait_s)))
        return response


def _bounded(receive: Receive, headers: Headers, file_bytes: int, code: Code) -> Receive:
    """Refuses a declared length at once, and an undeclared one when it passes the limit."""
    limit = f"{file_bytes >> 20} MB" if file_bytes else f"{SMALL_BODY_BYTES >> 10} kB"
    received = 0

    def check(length: int) -> None:
        if length > file_bytes + SMALL_BODY_BYTES:
            raise CropScoutError(code, f"the upload is over {limit}")

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(headers.get("content-length", 0)))
    return counted

"""Send queued events, signed as Standard Webhooks, until each is taken or given up."""

import socket
import threading
from contextlib import closing, suppress
from datetime import timedelta
from http.client import HTTPException

import sqlalchemy as sa
import urllib3
from sqlalchemy import orm
from standardwebhooks import Webhook as Signer
from urllib3.connection import HTTPConnection, HTTPSConnection

from cropscout.errors import CropScoutError

from ..database import EVERYONE, now
from ..parts import GatewayParts
from ..work import leases
from ..work.status import UNFINISHED, Status
from . import addresses
from .models import DeliveryRecord, WebhookRecord
from .schemas import Attempt, Attempts

TIMEOUT_S = 10
RETRY_DELAYS_S = (5, 60, 300, 1800, 7200, 18_000, 36_000, 86_400)
KEPT = timedelta(days=30)
MAX_LOGGED = 50


def waiting() -> sa.Select[DeliveryRecord]:
    """One at a time for each organization, so that no slow receiver takes every worker."""
    other = orm.aliased(DeliveryRecord)
    busy = sa.select(other.organization_id).where(
        other.status == Status.RUNNING, other.due_at > now()
    )
    free = leases.due(DeliveryRecord, *UNFINISHED).where(
        DeliveryRecord.organization_id.not_in(busy)
    )
    return free.order_by(DeliveryRecord.due_at)


def deliver(parts: GatewayParts, job: DeliveryRecord) -> None:
    with parts.database.read(job.organization_id) as session:
        if (webhook := session.get(WebhookRecord, job.webhook_id)) is None:
            return
    attempt = send(webhook.url, webhook.secret, job.id, job.body, parts.settings.webhook_networks)
    with parts.database.write(job.organization_id) as session:
        if record := leases.take_back(session, job):
            record.log = Attempts([*record.log.root, attempt][-MAX_LOGGED:])
            record.status = Status.FAILED if attempt.error else Status.DONE
            if attempt.error and record.attempts <= len(RETRY_DELAYS_S):
                record.status = Status.QUEUED
                record.due_at = now() + timedelta(seconds=RETRY_DELAYS_S[record.attempts - 1])


def send(url: str, secret: str, message_id: str, body: str, allowed: addresses.Networks) -> Attempt:
    target, at = urllib3.util.parse_url(url), now()
    headers = {
        "Host": str(target.netloc),
        "Content-Type": "application/json",
        "User-Agent": "CropScout",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Signer(secret).sign(message_id, at, body),
    }
    try:
        with closing(_connect(target, addresses.resolve(str(target.host), allowed))) as connection:
            status = _post(connection, target.request_uri, body.encode(), headers)
    except CropScoutError as error:
        return Attempt(at=at, http_status=None, error=error.message)
    except (OSError, ValueError, HTTPException, urllib3.exceptions.HTTPError) as error:
        return Attempt(at=at, http_status=None, error=f"no answer ({type(error).__name__})")
    # A redirect could lead anywhere, so none is followed.
    fault = "redirects are not followed" if 300 <= status < 400 else f"the answer was {status}"
    return Attempt(at=at, http_status=status, error=None if 200 <= status < 300 else fault)


def forget_old(parts: GatewayParts) -> None:
    old = DeliveryRecord.status.not_in(UNFINISHED), DeliveryRecord.due_at < now() - KEPT
    with parts.database.write(EVERYONE) as session:
        session.execute(sa.delete(DeliveryRecord).where(*old))


def _connect(target: urllib3.util.Url, checked: list[str]) -> HTTPConnection:
    """To the first of these addresses that answers. The certificate must be that of the name."""
    connection = HTTPConnection(checked[0], target.port, timeout=TIMEOUT_S)
    if target.scheme == "https":
        name = str(target.host).strip("[]")
        connection = HTTPSConnection(
            checked[0], target.port, timeout=TIMEOUT_S, server_hostname=name
        )
    try:
        connection.connect()
    except urllib3.exceptions.ConnectTimeoutError:
        if len(checked) == 1:
            raise
        return _connect(target, checked[1:][-2:])
    return connection


def _post(connection: HTTPConnection, path: str, body: bytes, headers: dict[str, str]) -> int:
    """Within the time limit, even if the answer comes a byte at a time. Its body is not read."""
    link = connection.sock

    def cut_off() -> None:
        with suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)

    (timer := threading.Timer(TIMEOUT_S, cut_off)).start()
    try:
        connection.request("POST", path, body, headers, preload_content=False)
        with connection.getresponse() as response:
            return int(response.status)
    finally:
        timer.cancel()

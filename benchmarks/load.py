"""What the interface and fault runs share: uploads that are never duplicates, and memory."""

import uuid

import httpx
import psutil

from deploy.stack.process import Process


def unique(content: bytes) -> bytes:
    """The same picture under a new hash."""
    return content + uuid.uuid4().bytes


def post(api: httpx.Client, content: bytes, wait: bool = False, **form: str) -> httpx.Response:
    headers = {"Prefer": "wait=60"} if wait else {}
    return api.post(
        "/v1/analyses", files={"photo": ("photo.jpg", content)}, data=form, headers=headers
    )


def resident_mb(process: Process) -> float:
    assert process.running
    return psutil.Process(process.running.pid).memory_info().rss / 1e6

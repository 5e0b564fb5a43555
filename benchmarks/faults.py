"""Break real installations and check that nothing is lost: python -m benchmarks.faults [NAME...]

It needs root, to mount a small disk. The photos are synthetic boards.
"""

import io
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import httpx
from PIL import Image

from cropscout.photos import encode_jpeg
from cropscout.synthetic.board import draw_board
from deploy.stack.installations import Embedded, Stack

from . import crashing
from .load import post, resident_mb, unique

UPLOADS = 500
PATIENCE_S = 300


@cache
def boards() -> list[bytes]:
    return [encode_jpeg(draw_board(10 + 3 * seed, seed=seed)[0]) for seed in range(10)]


def require(condition: object, message: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {message}")


def patiently(attempt: Callable[[], Any]) -> Any:
    """The first true value, through any outage, as a device that retries would get it."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if value := attempt():
                return value
        time.sleep(0.2)
    raise SystemExit("FAILED: timed out")


def accepted_id(api: httpx.Client, content: bytes) -> str:
    return str(patiently(lambda: post(api, content).raise_for_status().json()["id"]))


def all_when_settled(api: httpx.Client) -> dict[str, Any]:
    def settled() -> dict[str, Any] | None:
        found, query = [], {"limit": "200"}
        while True:
            page = api.get("/v1/analyses", params=query).raise_for_status().json()
            found += page["items"]
            if any(each["status"] in ("queued", "running") for each in found):
                return None
            if not page["next_cursor"]:
                return {each["id"]: each for each in found}
            query["cursor"] = page["next_cursor"]

    return dict(patiently(settled))


def kills(server: Embedded) -> str:
    """Kill every process in turn, spread over the uploads, with work in flight."""
    with server, server.client() as api, ThreadPoolExecutor(4) as pool:
        calm = [post(api, board, wait=True).json() for board in boards()]
        contents = [unique(boards()[n % len(calm)]) for n in range(UPLOADS)]
        uploads = [pool.submit(accepted_id, api, content) for content in contents]
        victims = list(server.processes.values()) * (1 if len(server.processes) > 1 else 7)
        for number, victim in enumerate(victims, 1):
            uploads[number * UPLOADS // (len(victims) + 1)].result()
            victim.kill()
            time.sleep(1)
            victim.start()
        ids, analyses = [upload.result() for upload in uploads], all_when_settled(api)
        require(
            len(set(ids)) == len(analyses) - len(calm) == UPLOADS, "a record too few or too many"
        )
        for number, (identifier, content) in enumerate(zip(ids, contents, strict=True)):
            analysis = analyses[identifier]
            require(analysis["status"] == "done", f"not done: {analysis['error']}")
            require(analysis["findings"] == calm[number % len(calm)]["findings"], "other findings")
            stored = api.get(f"/v1/analyses/{identifier}/original").content
            require(stored == content, "a photo was damaged")
    return (
        f"{UPLOADS} of {UPLOADS} done once, with the calm run's findings, over {len(victims)} kills"
    )


def poison(server: Embedded) -> str:
    victim = server.processes.get("detector") or server.processes["gateway"]
    victim.command = [sys.executable, "-m", crashing.__name__, *victim.command[1:]]
    server.environment["PYTHONPATH"] = sys.path[0]
    crashes, over = 0, threading.Event()

    def supervise() -> None:
        nonlocal crashes
        while not over.wait(0.2):
            if not victim.alive:
                crashes += 1
                victim.launch()

    with server, server.client() as api:
        threading.Thread(target=supervise, daemon=True).start()
        try:
            photos = [unique(board) for board in boards() * 4]
            photos.insert(10, boards()[0] + crashing.MARK)
            ids = [accepted_id(api, photo) for photo in photos]
            analyses = all_when_settled(api)
        finally:
            over.set()
    statuses = [analyses[identifier]["status"] for identifier in ids]
    require(statuses == ["done"] * 10 + ["failed"] + ["done"] * 30, f"ended as {Counter(statuses)}")
    return f"failed after {crashes} crashes; the 40 photos around it are done"


def overload(server: Embedded) -> str:
    """Offer five times the sustainable rate for a minute."""
    seconds, answers, memory = 60, Counter[int](), []
    # A client for each thread, since one pool shared by so many closes sockets that are in use.
    client_of = cache(lambda thread: server.client())
    with server, server.client() as api, ThreadPoolExecutor(100) as pool:

        def offer() -> httpx.Response:
            return post(client_of(threading.get_ident()), unique(boards()[0]))

        def rate_of(count: int) -> float:
            started = time.monotonic()
            with ThreadPoolExecutor(8) as few:
                list(few.map(lambda _: post(api, unique(boards()[0]), wait=True), range(count)))
            return count / (time.monotonic() - started)

        rate_of(20)
        rate, started, sent = rate_of(200), time.monotonic(), []
        for second in range(seconds):
            time.sleep(max(0, started + second - time.monotonic()))
            sent += [pool.submit(offer) for _ in range(round(5 * rate))]
            ready = httpx.get(f"{server.url}/readyz", timeout=5, trust_env=False)
            require(ready.is_success, "not ready")
            memory.append(resident_mb(server.processes["gateway"]))
        answers.update(each.result().status_code for each in sent)
        offered = len(sent) / (time.monotonic() - started)
        done = sum(each["status"] == "done" for each in all_when_settled(api).values()) - 220
    middle, end = max(memory[20:40]), max(memory[40:])
    require(answers.keys() == {202, 429} and done == answers[202], f"{answers}, {done} done")
    require(end < 1.1 * middle, f"memory grew from {middle:.0f} to {end:.0f} MB")
    return (
        f"sustains {rate:.0f}/s, offered {offered:.0f}/s: {done} accepted and done, {answers[429]} "
        f"got 429, always ready; gateway {middle:.0f} MB by 40 s and {end:.0f} MB by 60 s"
    )


@contextmanager
def small_disk(server: Embedded) -> Iterator[Callable[[], object]]:
    """Puts the photos on a small disk, and yields a way to enlarge it."""
    folder = server.folder / ("minio" if "minio" in server.processes else "data")
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "small", folder], check=True)
    with server:
        try:
            yield lambda: subprocess.run(["mount", "-o", "remount,size=200m", folder], check=True)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def full_disk(server: Embedded) -> str:
    with small_disk(server) as enlarge, server.client() as api:
        kept: dict[str, bytes] = {}
        refusals: list[tuple[int, str]] = []
        while len(refusals) < 20 and len(kept) < 1000:
            if (answer := post(api, content := unique(boards()[0]))).is_success:
                kept[answer.json()["id"]] = content
            else:
                refusals.append((answer.status_code, answer.json()["code"]))
        require(set(refusals) == {(507, "storage_full")}, f"refused with {set(refusals)}")
        require(api.get("/v1/analyses").is_success, "results cannot be read")
        enlarge()
        kept[accepted_id(api, content)] = content
        analyses = all_when_settled(api)
        require(analyses.keys() == kept.keys(), "a refused upload left a record")
        for identifier, content in kept.items():
            require(analyses[identifier]["status"] == "done", "an accepted photo is not done")
            require(api.get(f"/v1/analyses/{identifier}/original").content == content, "damaged")
    return f"507 storage_full; all {len(kept)} accepted photos whole and done once there is room"


def oversized(server: Embedded) -> str:
    for name in {"gateway", "ingest"} & server.processes.keys():
        process = server.processes[name]
        process.command = ["prlimit", f"--data={10**9}", *process.command]
    photos = [boards()[0].ljust(65 * 2**20)]
    for kind, size in (("JPEG", (20_000, 15_000)), ("PNG", (12_000, 12_000))):
        Image.new("L", size).save(buffer := io.BytesIO(), kind)
        photos.append(buffer.getvalue())
    slowest = 0.0
    with server, server.client() as api:
        for photo in photos:
            answer = post(api, photo)
            require(answer.status_code == 413, f"answered {answer.status_code}")
            slowest = max(slowest, answer.elapsed.total_seconds())
        require(post(api, boards()[0], wait=True).json()["status"] == "done", "it stopped working")
    require(slowest < 1, f"took {slowest:.2f} s")
    return f"413 within {slowest:.2f} s"


if __name__ == "__main__":
    for scenario in (kills, poison, overload, full_disk, oversized):
        for kind in (Embedded, Stack):
            if scenario.__name__ in sys.argv[1:] or not sys.argv[1:]:
                # One key sends everything, so its own rate limit is lifted out of the way.
                outcome = scenario(kind(requests_per_minute=10**6))
                print(f"{scenario.__name__}, {kind.__name__.lower()}: {outcome}", flush=True)

"""Time each interface on photos of four sizes: python -m benchmarks.interfaces PACK PHOTO

Add --stack for the real servers.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2

from cropscout.gateway.analyses.facts import PhotoFacts
from cropscout.gateway.flights.locating import locate
from cropscout.gateway.pipeline import run_pipeline
from cropscout.packs.library import shipped_pack
from cropscout.packs.pack import Pack
from cropscout.photos import Photo, encode_jpeg
from cropscout.rpc.client import Clients
from cropscout.services.hosting import connect
from cropscout.v1.common_pb2 import PhotoSource
from deploy.stack.installations import Embedded, Stack
from deploy.stack.process import CROPSCOUT

from .load import post, unique

SIZES = ((800, 600), (2048, 1536), (3840, 2748), (8000, 6000))


def command_line(pack: str, content: bytes) -> str:
    """From start to exit on one photo, and the peak resident memory."""
    with tempfile.NamedTemporaryFile(suffix=".jpg") as file:
        Path(file.name).write_bytes(content)
        # GNU time, since a child of this large process would inherit its peak.
        command = ["/usr/bin/time", "-f", "%e %M", CROPSCOUT, "analyze", file.name, "--pack", pack]
        runs = [subprocess.run(command, capture_output=True).stderr.split() for _ in range(3)]
    seconds, peak_kb = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    return f"{seconds:.2f} s, {peak_kb * 1024 / 1e6:.0f} MB"


def alone_and_together(call: Callable[[bytes], object], content: bytes) -> str:
    """The median time of one call alone, and the rate with eight in flight."""

    def seconds(_: int) -> float:
        started = time.perf_counter()
        call(unique(content))
        return time.perf_counter() - started

    alone = statistics.median(map(seconds, range(15)))
    count, started = max(24, int(3 / alone)), time.perf_counter()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(seconds, range(count)))
    return f"{alone * 1000:.0f} ms, {count / (time.perf_counter() - started):.0f}/s"


def through_services(clients: Clients, pack: Pack, content: bytes) -> None:
    result = run_pipeline(clients, source := PhotoSource(content=content), pack)
    if pack.manifest.aerial:
        locate(clients, source, PhotoFacts(name=""), result, alone=True)


def main(name: str, photo: Path, server: Embedded) -> None:
    pixels, pack = Photo(photo.read_bytes()).decode(), shipped_pack(name)
    wide = pixels.swapaxes(0, 1) if len(pixels) > pixels.shape[1] else pixels
    print("| Photo | CLI | gRPC | REST |\n|---|---|---|---|")
    with server, server.client() as api, connect(server.settings()) as clients:
        calls: list[Callable[[bytes], object]] = [
            partial(through_services, clients, pack),
            lambda content: post(api, content, wait=True, pack=name).raise_for_status(),
        ]
        for size in SIZES:
            content = encode_jpeg(cv2.resize(wide, size, interpolation=cv2.INTER_CUBIC))
            cells = [
                command_line(name, content),
                *(alone_and_together(call, content) for call in calls),
            ]
            print(f"| {size[0]}x{size[1]}, {len(content) / 1e6:.1f} MB | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Stack() if "--stack" in sys.argv else Embedded())

"""What is timed: each pack, its photos, and the peer's set-ups for the same work."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import cv2

from cropscout.photos import Photo, encode_jpeg

_BEST = "OpenVINO int8, a process a core"


@dataclass(frozen=True)
class Peer:
    title: str
    model: str
    photos: int  # in one run of the race; slower set-ups get fewer
    setup: str = "openvino"


@dataclass(frozen=True)
class Job:
    name: str
    pack: str
    data: str
    photos: int  # in one run of the race
    side_px: int  # at which the peer sees them
    training_minutes: int
    peers: tuple[Peer, ...]  # the first is the fastest that does the whole job
    region_labels: tuple[str, ...] = ()  # the peer's, in its order


JOBS = (
    Job(
        *("cards", "trap-insects", "sticky-cards", 1040, 1536, 20),
        peers=(
            Peer(f"YOLO11n, {_BEST}", "yolo11n", 208),
            Peer(f"YOLO26n, {_BEST}", "yolo26n", 208),
            Peer("YOLO11n, default PyTorch", "yolo11n", 16, "pytorch"),
            Peer("YOLO11n, SAHI slices, PyTorch", "yolo11n", 16, "sahi"),
        ),
    ),
    Job(
        *("rice", "rice-leaves", "rice-leaves", 2040, 640, 12),
        peers=(Peer(f"YOLO11n, {_BEST}", "yolo11n", 680),),
    ),
    Job(
        *("coffee", "coffee-leaves", "coffee-leaves", 1600, 640, 12),
        peers=(Peer(f"YOLO11n-seg, {_BEST}", "yolo11n-seg", 600),),
        region_labels=("leaf", "lesion"),
    ),
    Job(
        *("soy", "soy-field", "soy-plots", 1040, 640, 12),
        peers=(
            Peer(f"YOLO11n-seg and rapidocr, {_BEST}", "yolo11n-seg", 160, "openvino+ocr"),
            Peer("The same without rapidocr, so reading no marker", "yolo11n-seg", 320),
        ),
        region_labels=("soy_plant", "caruru_weed", "grassy_weed"),
    ),
)


def repeated(photos: Iterable[Path], count: int, folder: Path) -> list[Path]:
    """Links to the photos, over and over."""
    folder.mkdir()
    links = [folder / f"{number:04}.jpg" for number in range(count)]
    for link, photo in zip(links, cycle(photos)):
        link.symlink_to(photo.resolve())
    return links


def enlarged(photos: list[Path], megapixels: int, folder: Path) -> list[Path]:
    """Eight from across the set. They hold less detail than a camera's, so they decode sooner."""
    folder.mkdir()
    for path in islice(photos[:: len(photos) // 8], 8):
        photo = Photo(path.read_bytes())
        size = photo.size_at((megapixels * 10**6 / (photo.width * photo.height)) ** 0.5)
        pixels = cv2.resize(photo.decode(), size, interpolation=cv2.INTER_CUBIC)
        (folder / path.name).write_bytes(encode_jpeg(pixels, 92))
    return sorted(folder.iterdir())

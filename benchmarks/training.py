"""Training's targets: python -m benchmarks.training DATA [adapt] [race] [memory]

DATA is the folder of photo sets. With no part named, all three run.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from cropscout.packs.library import shipped_pack
from cropscout.training.formats import read_dataset
from cropscout.training.labels import for_scoring
from deploy.stack.process import CROPSCOUT

from .speed import peers
from .speed.jobs import JOBS, Peer

COCO_FILE = "_annotations.coco.json"
GOAL_AP50 = 0.80
COMPACT_MINUTES = (1.25, 1.5, 2, 3)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float  # resident, summed over its processes, so shared pages count more than once


def train(data: Path, out: Path, *options: object) -> Run:
    started, peak = time.monotonic(), 0
    command = [CROPSCOUT, "train", data, "--out", out, *options]
    process = psutil.Popen([*map(str, command)], stdout=sys.stderr)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit("training failed")
    return Run(time.monotonic() - started, peak / 1e9)


def ap50(pack: Path | str, data: Path) -> float:
    printed = subprocess.check_output([CROPSCOUT, "evaluate", pack, data, "--json"])
    return float(json.loads(printed)["ap50"])


def link_photos(source: Path, out: Path, wanted: Callable[[str], bool], copies: int = 1) -> Path:
    """A COCO set of the wanted photos, each under `copies` names."""
    coco = json.loads((source / COCO_FILE).read_text())
    out.mkdir(parents=True)
    images, boxes = [], []
    for number, image in enumerate([i for i in coco["images"] if wanted(i["file_name"])] * copies):
        name = f"{number}-{image['file_name']}"
        (out / name).symlink_to(source.resolve() / image["file_name"])
        images.append(image | {"id": number, "file_name": name})
        own = (box for box in coco["annotations"] if box["image_id"] == image["id"])
        boxes += [box | {"image_id": number} for box in own]
    (out / COCO_FILE).write_text(json.dumps(coco | {"images": images, "annotations": boxes}))
    return out


def adapt(data: Path, folder: Path) -> None:
    cards = data / "backlit-cards/test"
    first = tuple(sorted({photo.name.partition(".")[0] for photo in cards.glob("*.jpg")})[:3])
    own = link_photos(cards, folder / "own", lambda name: name.startswith(first))
    others = link_photos(cards, folder / "others", lambda name: not name.startswith(first))
    run = train(own, folder / "adapted", "--from", "trap-insects", "--minutes", 5)
    before, after = ap50("trap-insects", others), ap50(folder / "adapted", others)
    print(
        f"Adapted in {run.seconds:.0f} s. AP50 on the other devices: {before:.3f} to {after:.3f}, "
        f"so {(after - before) / (1 - before):.0%} of the error is gone."
    )


def race(data: Path, folder: Path) -> None:
    """Each try is a whole run with a schedule of its own length, scored when it has ended.

    Our seconds are those of the whole command, and the peer's those of its epochs alone.
    """
    cards, job = data / "sticky-cards", JOBS[0]
    print("| Model | Seconds | AP50 | Peak memory |\n|---|---|---|---|")
    for minutes in COMPACT_MINUTES:
        run = train(cards, out := folder / f"compact-{minutes}", "--minutes", minutes)
        figure = ap50(out, cards)
        print(f"| compact | {run.seconds:.0f} | {figure:.3f} | {run.peak_gb:.1f} GB |")
        if figure >= GOAL_AP50:
            break
    peers.install()
    test = for_scoring(read_dataset(cards, "test"), shipped_pack(job.pack).manifest)
    out, minutes = folder / "peer", 2 * run.seconds / 60
    command = peers.script("train.py", job.name, "yolo11n", cards / "train", out, minutes, "--race")
    subprocess.run(command, stdout=sys.stderr, check=True)
    *_, last = csv.DictReader((out / "yolo11n/results.csv").read_text().splitlines())
    figure = peers.box_ap50(job, Peer("", str(out / "yolo11n"), 0, "pytorch"), test)
    print(f"| YOLO11n, given twice that | {float(last['time']):.0f} | {figure:.3f} | |")


def memory(data: Path, folder: Path) -> None:
    many = link_photos(data / "sticky-cards/train", folder / "many", lambda _: True, copies=10)
    run = train(many, folder / "tenfold", "--steps", 600)
    print(f"Ten times the photos: {run.peak_gb:.1f} GB at the peak, in {run.seconds:.0f} s.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (adapt, race, memory)}
    peers.WORK.mkdir(exist_ok=True)
    for name in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory(dir=peers.WORK) as scratch:  # /tmp may be in memory
            parts[name](Path(sys.argv[1]), Path(scratch).resolve())

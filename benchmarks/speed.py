"""`cropscout analyze` beside Ultralytics, in alternating runs: python -m benchmarks.speed JOB DATA

JOB is cards, rice or coffee, and DATA has its train and test folders. The first run of a job
installs and trains the peer.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from cropscout.boxes import Boxes
from cropscout.packs.library import shipped_pack
from cropscout.regions import paint
from cropscout.settings import Settings
from cropscout.training.dataset import Dataset
from cropscout.training.evaluation import BoxEvaluation, evaluate
from cropscout.training.evaluation.boxes import score
from cropscout.training.formats import read_dataset
from cropscout.training.labels import for_scoring
from deploy.stack.process import CROPSCOUT

PEER, WORK = Path(__file__).with_name("peer"), Path(__file__).with_name("work")
PYTHON = str(WORK / "venv/bin/python")
ROUNDS = 3
WARM_UP_SHARE = 0.25
PEER_ENVIRONMENT = os.environ | {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "YOLO_CONFIG_DIR": str(WORK / "config"),
}


@dataclass(frozen=True)
class Peer:
    setup: str
    model: str
    photos: int  # in one run; slower set-ups get fewer


@dataclass(frozen=True)
class Job:
    name: str
    pack: str
    side_px: int
    training_minutes: int
    photos: int
    peers: dict[str, Peer]

    def commands(self, peer: Peer, photos: list[Path], min_score: float) -> list[list[str]]:
        exported = peer.setup == "openvino"
        model = f"{peer.model}_int8_openvino_model" if exported else f"{peer.model}.pt"
        options = PEER / "predict.py", peer.setup, WORK / self.name / model, self.side_px, min_score
        command = [PYTHON, *map(str, options)]
        if not exported:
            return [[*command, *map(str, photos)]]
        cores = sorted(os.sched_getaffinity(0))
        return [
            ["taskset", "-c", str(core), *command, *map(str, photos[n :: len(cores)])]
            for n, core in enumerate(cores)
        ]


_BEST = "OpenVINO int8, a process a core"
_ON_CARDS = {
    f"YOLO11n, {_BEST}": Peer("openvino", "yolo11n", 208),
    f"YOLO26n, {_BEST}": Peer("openvino", "yolo26n", 208),
    "YOLO11n, default PyTorch": Peer("pytorch", "yolo11n", 26),
    "YOLO11n, SAHI slices, PyTorch": Peer("sahi", "yolo11n", 26),
}
_ON_RICE = {f"YOLO11n, {_BEST}": Peer("openvino", "yolo11n", 1088)}
_ON_COFFEE = {f"YOLO11n-seg, {_BEST}": Peer("openvino", "yolo11n-seg", 800)}
JOBS = (
    Job("cards", "trap-insects", 1536, 20, 520, _ON_CARDS),
    Job("rice", "rice-leaves", 640, 12, 2040, _ON_RICE),
    Job("coffee", "coffee-leaves", 640, 12, 1600, _ON_COFFEE),
)


def prepare_peer(job: Job, data: Path) -> None:
    (WORK / "config").mkdir(parents=True, exist_ok=True)
    subprocess.run(["uv", "venv", "-q", "--allow-existing", WORK / "venv"], check=True)
    install = ["uv", "pip", "install", "-q", "-p", PYTHON, "-r", str(PEER / "requirements.txt")]
    subprocess.run(install, check=True)
    for model in {peer.model for peer in job.peers.values()}:
        if not (WORK / job.name / f"{model}_int8_openvino_model").exists():
            options = (
                PEER / "train.py",
                job.name,
                model,
                data,
                WORK / job.name,
                job.training_minutes,
            )
            subprocess.run([PYTHON, *map(str, options)], env=PEER_ENVIRONMENT, check=True)


def timed_lines(command: list[str]) -> list[tuple[float, bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=PEER_ENVIRONMENT) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout or () if line[:1] == b"{"]
    if process.returncode:
        raise SystemExit(f"{command[:6]} failed")
    return lines


def photos_per_second(commands: list[list[str]]) -> float:
    """Once warm: start-up, which takes the peer several times longer, is left out."""
    with ThreadPoolExecutor(len(commands)) as pool:
        runs = [[at for at, _ in lines] for lines in pool.map(timed_lines, commands)]
    warm = [times[int(len(times) * WARM_UP_SHARE) :] for times in runs]
    return sum((len(times) - 1) / (times[-1] - times[0]) for times in warm)


def peer_accuracy(job: Job, peer: Peer, test: Dataset) -> float:
    """AP50 for boxes, and the lesions' IoU for masks."""
    paths, floor = [photo.path for photo in test.photos], 0.25 if test.has_masks else 0.01
    lines = (line for each in job.commands(peer, paths, floor) for _, line in timed_lines(each))
    answers = {answer["name"]: answer for answer in map(json.loads, lines)}
    rows = [np.array(answers[path.name]["rows"]).reshape(-1, 6) for path in paths]
    if not test.has_masks:
        found = [Boxes(each[:, :4], each[:, 4], each[:, 5].astype(int)) for each in rows]
        return score(found, [photo.boxes for photo in test.photos], 0.25).ap50
    shared = either = 0
    for photo, own in zip(test.photos, rows, strict=True):
        true = photo.class_map(0) == test.label_names.index("lesion")
        drawn = np.zeros_like(true)
        for row, outline in zip(own, answers[photo.path.name]["outlines"], strict=True):
            if row[5] == 1 and outline:
                paint(drawn, [np.array(outline)], 1)
        shared, either = shared + (true & drawn).sum(), either + (true | drawn).sum()
    return shared / either


def main(job: Job, data: Path, folder: Path) -> None:
    prepare_peer(job, data / "train")
    pack = shipped_pack(job.pack)
    test = for_scoring(read_dataset(data, "test"), pack.manifest)
    photos = list(islice(cycle(photo.path.resolve() for photo in test.photos), job.photos))
    for number, photo in enumerate(photos):
        (folder / f"{number:04}{photo.suffix}").symlink_to(photo)
    runs = {"CropScout": [[CROPSCOUT, "analyze", str(folder), "--pack", job.pack, "--json"]]}
    runs |= {n: job.commands(peer, photos[: peer.photos], 0.25) for n, peer in job.peers.items()}
    rounds = [[photos_per_second(commands) for commands in runs.values()] for _ in range(ROUNDS)]

    own = evaluate(pack, test, Settings())
    accuracy = [own.ap50 if isinstance(own, BoxEvaluation) else own.iou_by_label["lesion"]]
    accuracy += [peer_accuracy(job, peer, test) for peer in job.peers.values()]
    ours = statistics.median(each[0] for each in rounds)
    measure = "Lesion IoU" if test.has_masks else "AP50"
    print(f"| Set-up | Photos a second (range) | CropScout is | {measure} |\n|---|---|---|---|")
    for name, rates, figure in zip(runs, zip(*rounds, strict=True), accuracy, strict=True):
        rate, spread = statistics.median(rates), f"{min(rates):.1f} to {max(rates):.1f}"
        print(f"| {name} | {rate:.1f} ({spread}) | {ours / rate:.1f}x | {figure:.3f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main({job.name: job for job in JOBS}[sys.argv[1]], Path(sys.argv[2]), Path(scratch))

"""`cropscout analyze` beside Ultralytics, in alternating runs: python -m benchmarks.speed CARDS

CARDS has train and test folders of COCO data. The first run installs and trains the peer.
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
from pathlib import Path

import numpy as np

from cropscout.boxes import Boxes
from cropscout.packs.library import shipped_pack
from cropscout.settings import Settings
from cropscout.training.coco import read_coco
from cropscout.training.dataset import Dataset
from cropscout.training.evaluation import evaluate, score
from deploy.stack.process import CROPSCOUT

PEER, WORK = Path(__file__).with_name("peer"), Path(__file__).with_name("work")
PYTHON = str(WORK / "venv/bin/python")
MODELS = ("yolo11n", "yolo26n")
TRAINING_MINUTES = 20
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
    repeats: int  # of the test cards in one run; slower set-ups get fewer

    def commands(self, photos: list[Path], min_score: float) -> list[list[str]]:
        exported = self.setup == "openvino"
        model = WORK / (f"{self.model}_int8_openvino_model" if exported else f"{self.model}.pt")
        command = [PYTHON, str(PEER / "predict.py"), self.setup, str(model), str(min_score)]
        if not exported:
            return [[*command, *map(str, photos)]]
        cores = sorted(os.sched_getaffinity(0))
        return [
            ["taskset", "-c", str(core), *command, *map(str, photos[n :: len(cores)])]
            for n, core in enumerate(cores)
        ]


PEERS = {
    "YOLO11n, OpenVINO int8, a process a core": Peer("openvino", "yolo11n", 8),
    "YOLO26n, OpenVINO int8, a process a core": Peer("openvino", "yolo26n", 8),
    "YOLO11n, default PyTorch": Peer("pytorch", "yolo11n", 1),
    "YOLO11n, SAHI slices, PyTorch": Peer("sahi", "yolo11n", 1),
}


def prepare_peer(cards: Path) -> None:
    (WORK / "config").mkdir(parents=True, exist_ok=True)
    subprocess.run(["uv", "venv", "-q", "--allow-existing", WORK / "venv"], check=True)
    install = ["uv", "pip", "install", "-q", "-p", PYTHON, "-r", str(PEER / "requirements.txt")]
    subprocess.run(install, check=True)
    for model in MODELS:
        if not (WORK / f"{model}_int8_openvino_model").exists():
            arguments = map(str, (PEER / "train.py", model, cards, WORK, TRAINING_MINUTES))
            subprocess.run([PYTHON, *arguments], env=PEER_ENVIRONMENT, check=True)


def timed_lines(command: list[str]) -> list[tuple[float, bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=PEER_ENVIRONMENT) as process:
        lines = [(time.perf_counter(), line) for line in process.stdout or () if line[:1] == b"{"]
    if process.returncode:
        raise SystemExit(f"{command[:6]} failed")
    return lines


def cards_per_second(commands: list[list[str]]) -> float:
    """Once warm: start-up, which takes the peer several times longer, is left out."""
    with ThreadPoolExecutor(len(commands)) as pool:
        runs = [[at for at, _ in lines] for lines in pool.map(timed_lines, commands)]
    warm = [times[int(len(times) * WARM_UP_SHARE) :] for times in runs]
    return sum((len(times) - 1) / (times[-1] - times[0]) for times in warm)


def peer_ap50(peer: Peer, test: Dataset) -> float:
    found = {}
    for command in peer.commands([photo.path for photo in test.photos], min_score=0.01):
        for _, line in timed_lines(command):
            answer = json.loads(line)
            rows = np.array(answer["rows"]).reshape(-1, 5)
            found[answer["name"]] = Boxes(rows[:, :4], rows[:, 4], np.zeros(len(rows), int))
    truths = [photo.boxes for photo in test.photos]
    return score([found[photo.path.name] for photo in test.photos], truths, 0.25).ap50


def main(cards: Path, folder: Path) -> None:
    prepare_peer(cards / "train")
    test = read_coco(cards, "test")
    photos = [photo.path.resolve() for photo in test.photos]
    for number, photo in enumerate(photos * 20):
        (folder / f"{number:04}{photo.suffix}").symlink_to(photo)
    runs = {"CropScout, both stages": [[CROPSCOUT, "analyze", str(folder), "--json"]]}
    runs |= {name: peer.commands(photos * peer.repeats, 0.25) for name, peer in PEERS.items()}
    rounds = [[cards_per_second(commands) for commands in runs.values()] for _ in range(ROUNDS)]

    accuracy = [evaluate(shipped_pack("trap-insects"), test, Settings()).ap50]
    accuracy += [peer_ap50(peer, test) for peer in PEERS.values()]
    ours = statistics.median(each[0] for each in rounds)
    print("| Set-up | Cards a second (range) | CropScout is | AP50 |\n|---|---|---|---|")
    for name, rates, ap50 in zip(runs, zip(*rounds, strict=True), accuracy, strict=True):
        rate, spread = statistics.median(rates), f"{min(rates):.1f} to {max(rates):.1f}"
        print(f"| {name} | {rate:.1f} ({spread}) | {ours / rate:.1f}x | {ap50:.3f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))

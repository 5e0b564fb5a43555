"""Install, train, run and score the peer: Ultralytics, in an environment of its own."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from cropscout.agreement import confusion
from cropscout.boxes import Boxes
from cropscout.regions import paint
from cropscout.training.dataset import UNLABELLED, Dataset
from cropscout.training.evaluation.boxes import score
from cropscout.training.evaluation.regions import RegionScores, score_regions
from deploy.stack.process import Process, free_port, listens

from .jobs import Job, Peer
from .timing import Command, lines_of

PEER, WORK = (Path(__file__).parent.with_name(name) for name in ("peer", "work"))
PYTHON = str(WORK / "venv/bin/python")
_OFFLINE = ["YOLO_OFFLINE=true", "YOLO_AUTOINSTALL=false", "OPENVINO_TELEMETRY_OPTOUT=1"]
CORES = sorted(os.sched_getaffinity(0))


def script(name: str, *arguments: object) -> list[str]:
    environment = [*_OFFLINE, "YOLO_VERBOSE=false", f"YOLO_CONFIG_DIR={WORK / 'config'}"]
    return ["env", *environment, PYTHON, *map(str, (PEER / name, *arguments))]


def install() -> None:
    (WORK / "config").mkdir(parents=True, exist_ok=True)
    subprocess.run(["uv", "venv", "-q", "--allow-existing", WORK / "venv"], check=True)
    packages = ["--compile-bytecode", "-r", str(PEER / "requirements.txt")]
    subprocess.run(["uv", "pip", "install", "-q", "-p", PYTHON, *packages], check=True)


def train(job: Job, data: Path) -> None:
    for model in {peer.model for peer in job.peers}:
        if not (WORK / job.name / f"{model}_int8_openvino_model").exists():
            arguments = job.name, model, data, WORK / job.name, job.training_minutes
            subprocess.run(script("train.py", *arguments), check=True)


def commands(job: Job, peer: Peer, photos: list[Path], min_score: float = 0.25) -> list[Command]:
    """To be run side by side."""
    predict = script("predict.py", *_options(job, peer, min_score))
    if not peer.setup.startswith("openvino"):
        return [[*predict, *map(str, photos)]]
    shares = (photos[n :: len(CORES)] for n in range(len(CORES)))
    return [
        _on_core(core, [*predict, *map(str, share)])
        for core, share in zip(CORES, shares, strict=True)
        if share
    ]


@contextmanager
def serving(job: Job) -> Iterator[dict[int, Process]]:
    """Its best set-up behind FastAPI, a process a core. By port."""
    servers = {}
    with ExitStack() as stack:
        for core in CORES:
            port, log = free_port(), WORK / f"serve-{core}.log"
            command = _on_core(core, script("serve.py", port, *_options(job, job.peers[0], 0.25)))
            servers[port] = Process(command, {}, log, partial(listens, port))
            stack.callback(servers[port].stop)
            servers[port].launch()
        for server in servers.values():
            server.wait_until_ready()
        yield servers


def box_ap50(job: Job, peer: Peer, test: Dataset) -> float:
    rows = [rows for rows, _ in _answers(job, peer, test, 0.01)]
    found = [Boxes(each[:, :4], each[:, 4], each[:, 5].astype(int)) for each in rows]
    return score(found, [photo.boxes for photo in test.photos], 0.25).ap50


def region_scores(job: Job, peer: Peer, test: Dataset) -> RegionScores:
    matrices = []
    for photo, (rows, outlines) in zip(test.photos, _answers(job, peer, test, 0.25), strict=True):
        true = photo.class_map(0)
        drawn = np.zeros_like(true)
        for n in np.argsort(rows[:, 5]):  # so that damage lies over its plant
            if outlines[n]:
                label = job.region_labels[int(rows[n, 5])]
                paint(drawn, [np.array(outlines[n])], test.label_names.index(label))
        known = true != UNLABELLED
        matrices.append(confusion(true[known], drawn[known], len(test.labels)))
    return score_regions(np.sum(matrices, axis=0), test.label_names)


def _answers(
    job: Job, peer: Peer, test: Dataset, min_score: float
) -> list[tuple[np.ndarray, list[list[int]]]]:
    """For each photo, its rows and their outlines."""
    paths = [photo.path for photo in test.photos]
    lines = (line for each in commands(job, peer, paths, min_score) for _, line in lines_of(each))
    by_name = {answer["name"]: answer for answer in map(json.loads, lines)}
    answers = (by_name[path.name] for path in paths)
    return [(np.reshape(each["rows"], (-1, 6)), each["outlines"]) for each in answers]


def _options(job: Job, peer: Peer, min_score: float) -> tuple[object, ...]:
    ending = "_int8_openvino_model" if peer.setup.startswith("openvino") else ".pt"
    return peer.setup, WORK / job.name / f"{peer.model}{ending}", job.side_px, min_score


def _on_core(core: int, command: Command) -> Command:
    return ["taskset", "-c", str(core), *command]

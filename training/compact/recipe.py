"""Train both stages and put them in a pack, with thresholds still to be chosen."""

import copy
import hashlib
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress

from cropscout.packs.manifest import ClassifierStage, DetectorStage, Label, Manifest
from cropscout.packs.pack import Model, Pack
from cropscout.settings import usable_cores

from ..boards import AnyBoardScenes
from ..dataset import Dataset
from ..export import to_int8, to_onnx
from ..feeding import drawing_processes, scene_batches
from ..loop import fit
from ..plan import Plan
from ..scenes import Scenes, Source
from . import stage_one, stage_two
from .networks import CROP_PX, TYPICAL_BOX_PX, Classifier, Detector, Trunk

STAGE_ONE_SHARE = 0.78
CALIBRATION_BATCHES = 16


def train_compact(data: Dataset, plan: Plan, work: Path, progress: Progress) -> tuple[Pack, Pack]:
    """Returns the float pack and the int8 pack."""
    torch.manual_seed(plan.seed)
    torch.set_num_threads(usable_cores() - drawing_processes())
    # A resumed run must not replay the scenes that it has already seen.
    rng = np.random.default_rng([plan.seed, *(f.stat().st_mtime_ns for f in work.glob("*.pt"))])
    working_pixels = choose_working_pixels(data)
    photos = progress.track(data.photos, description="photos")
    sources = [Source.load(photo, working_pixels) for photo in photos]
    scenes = AnyBoardScenes(sources) if plan.any_board else Scenes(sources)

    detector = Detector(Trunk(), len(data.labels))
    views = scene_batches(scenes, stage_one.BATCH, stage_one.SCENE_PX, 1.0, rng)
    fit(
        detector,
        lambda: stage_one.detection_loss(detector, next(views)),
        seconds=plan.minutes * 60 * STAGE_ONE_SHARE,
        learning_rate=4e-3,
        checkpoint=work / "detector.pt",
        progress=progress,
    )
    classifier = Classifier(copy.deepcopy(detector.trunk), len(data.labels))
    memory = stage_two.CropMemory(detector, scenes, len(data.labels), rng)
    fit(
        classifier,
        lambda: stage_two.classification_loss(classifier, memory),
        seconds=plan.minutes * 60 * (1 - STAGE_ONE_SHARE),
        learning_rate=1e-3,
        checkpoint=work / "classifier.pt",
        progress=progress,
    )

    frames = np.stack([scenes.draw(256, 1, rng).pixels for _ in range(16 * CALIBRATION_BATCHES)])
    batches = {
        "detector": np.split(frames, CALIBRATION_BATCHES),
        "classifier": [memory.sample()[0] for _ in range(CALIBRATION_BATCHES)],
    }
    networks = {"detector": detector, "classifier": classifier}
    exact = {stage: to_onnx(networks[stage], stage, batches[stage][0]) for stage in networks}
    small = {stage: to_int8(exact[stage], batches[stage]) for stage in networks}
    return _pack(exact, data, plan, working_pixels), _pack(small, data, plan, working_pixels)


def choose_working_pixels(data: Dataset) -> int:
    """The frame, a 4:3 one with sides that need no padding, at which boxes have a typical size."""
    photo_pixels, shares = [], []
    for labelled in data.photos:
        photo = labelled.open()
        photo_pixels.append(photo.width * photo.height)
        shares.extend(labelled.boxes.sizes**2 / photo_pixels[-1])
    wanted = min(TYPICAL_BOX_PX**2 / np.median(shares), np.median(photo_pixels), 30e6)
    units = max(2, round(float(np.sqrt(wanted / 12)) / 64))
    return 12 * (64 * units) ** 2


def _pack(graphs: dict[str, bytes], data: Dataset, plan: Plan, working_pixels: int) -> Pack:
    models = {s: Model(s, hashlib.sha256(onnx).hexdigest(), onnx) for s, onnx in graphs.items()}
    manifest = Manifest(
        format=1,
        name=plan.name,
        version=plan.version,
        description=f"Finds {', '.join(data.labels)}"[:500],
        labels=[Label(name=label) for label in data.labels],
        detector=DetectorStage(
            file="detector.onnx",
            sha256=models["detector"].sha256,
            threshold=0.4,
            working_pixels=working_pixels,
            suppression="diou-nms",
            max_overlap=stage_two.MAX_OVERLAP,
        ),
        classifier=ClassifierStage(
            file="classifier.onnx",
            sha256=models["classifier"].sha256,
            threshold=0.4,
            crop_px=CROP_PX,
            min_side_px=stage_two.MIN_SIDE_PX,
            sure_score=0.58,
            weight=0.3,
        ),
    )
    return Pack(manifest, models, card="")

"""One training run: split the data, train, choose thresholds, and write the pack with its card."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress

from cropscout.errors import Code, CropScoutError
from cropscout.packs.outline import Outline, Task
from cropscout.packs.pack import Pack, check_vacant
from cropscout.settings import Settings, usable_cores

from .card import write_card
from .compact.recipe import train_compact
from .dataset import Dataset
from .evaluation import Evaluation, analyse, as_boxes, evaluate
from .evaluation.boxes import fair_threshold, sensitive_threshold
from .export import assemble
from .feeding import drawing_processes
from .plan import Job, Plan
from .subject import train_subject


def train_pack(
    data: Dataset,
    task: Task,
    origin: Pack | Outline | None,
    plan: Plan,
    out: Path,
    progress: Progress,
) -> Evaluation:
    """Returns the int8 pack's scores on the photos that were held back."""
    check_vacant(out)
    parent = origin if isinstance(origin, Pack) else None
    outline = _outline(data, task, origin.manifest if isinstance(origin, Pack) else origin, plan)
    if plan.any_board and (len(data.labels) != 1 or outline.disease):
        message = f"--any-board adds drawn moths, so it needs one label; found {data.label_names}"
        raise CropScoutError(Code.DATA_INVALID, message)
    learning, validation = data.split(plan.seed)
    for photo in validation.photos:  # a bad file should stop the run now, not at its end
        photo.decode(1 / 8)
        if task == "regions":
            photo.class_map(data.background)
    work = out / "work" / _fingerprint(data, plan)
    work.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(plan.seed)
    torch.set_num_threads(usable_cores() - drawing_processes())
    # A resumed run must not replay the scenes that it has already seen.
    rng = np.random.default_rng([plan.seed, *(f.stat().st_mtime_ns for f in work.glob("*.pt"))])
    job = Job(plan, outline, parent, learning, work, progress, rng)
    needs_subject = outline.disease or outline.aerial or plan.unlike
    subject = {"subject": train_subject(job, validation)} if needs_subject else {}
    exact, small = assemble(outline, train_compact(job) | subject)

    settings = Settings()
    thresholds = _choose_thresholds(small, validation, settings)
    exact, small = (_with_thresholds(pack, thresholds) for pack in (exact, small))
    scores = evaluate(small, validation, settings)
    card = write_card(plan, parent, learning, scores, evaluate(exact, validation, settings))
    replace(exact, card=card).write_folder(out / "work" / "float")
    replace(small, card=card).write_folder(out)
    return scores


def _outline(data: Dataset, task: Task, origin: Outline | None, plan: Plan) -> Outline:
    fields = {"description": f"Finds {', '.join(data.label_names)}"[:500]}
    if origin:
        kept = set(Outline.model_fields)
        # A fitted curve belongs to the weights that measured its photos.
        fields = origin.model_dump(include=kept, exclude={"disease": {"curve"}}, exclude_unset=True)
    named = {"format": 1, "name": plan.name, "version": plan.version}
    return Outline.model_validate(fields | named | {"task": task, "labels": data.labels})


def _fingerprint(data: Dataset, plan: Plan) -> str:
    """A run resumes only from checkpoints of the same data and plan."""
    digest = hashlib.sha256(repr((plan, data.labels)).encode())
    for photo in data.photos:
        labels = photo.boxes.xyxy.tolist(), photo.boxes.classes.tolist(), photo.shapes, photo.kinds
        digest.update(repr((photo.path.name, labels)).encode())
        digest.update(photo.read_mask().tobytes() if photo.read_mask else b"")
    return digest.hexdigest()[:12]


def _choose_thresholds(pack: Pack, validation: Dataset, settings: Settings) -> dict[str, float]:
    truths = [photo.boxes for photo in validation.photos]
    variants = {"detector": pack.revised(classifier=None), "classifier": pack}
    choose = sensitive_threshold if pack.manifest.disease else fair_threshold
    return {
        stage: choose(as_boxes(analyse(variant, validation, settings), validation), truths)
        for stage, variant in variants.items()
        if stage in pack.manifest.stages
    }


def _with_thresholds(pack: Pack, thresholds: dict[str, float]) -> Pack:
    stages = pack.manifest.stages
    return pack.revised(**{n: dict(stages[n]) | {"threshold": t} for n, t in thresholds.items()})

"""One training run: split the data, train, choose thresholds, and write the pack with its card."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress

from cropscout.errors import Code, CropScoutError
from cropscout.packs.outline import Outline, Task
from cropscout.packs.pack import Pack
from cropscout.settings import Settings, usable_cores

from .card import write_card
from .clock import Clock
from .dataset import Dataset
from .evaluation import Evaluation, analyse, as_boxes, evaluate
from .evaluation.boxes import fair_threshold, sensitive_threshold
from .export import assemble
from .feeding import drawing_processes
from .plan import Job, Plan
from .recipes.catalogue import RECIPES
from .recipes.dispatch import train_recipe
from .subject import train_subject

# What follows the learning, as measured for `compact` on two cores.
SUBJECT_EXPORT_S = 8
SCORING_S_PER_MEGAPIXEL = 0.22  # up to 4 for a photo, since a larger one is decoded reduced


def train_pack(
    data: Dataset,
    task: Task,
    origin: Pack | Outline | None,
    plan: Plan,
    out: Path,
    progress: Progress,
    started: float,
) -> Evaluation:
    """Returns the pack's scores on the held-back photos. Its minutes count from `started`."""
    parent = origin if isinstance(origin, Pack) else None
    outline = _outline(data, task, origin.manifest if isinstance(origin, Pack) else origin, plan)
    if plan.any_board and (len(data.labels) != 1 or outline.disease):
        message = f"--any-board adds drawn moths, so it needs one label; found {data.label_names}"
        raise CropScoutError(Code.DATA_INVALID, message)
    learning, validation = data.split(plan.seed)
    needs_subject = bool(outline.disease or outline.aerial or plan.unlike)
    reserve_s = RECIPES[plan.recipe].export_s + SUBJECT_EXPORT_S * needs_subject
    megapixels = ((photo := each.open()).width * photo.height / 1e6 for each in validation.photos)
    reserve_s += SCORING_S_PER_MEGAPIXEL * sum(min(size, 4) for size in megapixels)

    with open_job(plan, outline, parent, learning, out, progress, started, reserve_s) as job:
        job = replace(job, held_back=validation.photos)
        subject = {"subject": train_subject(job)} if needs_subject else {}
        stages = train_recipe(job) | subject
    job.say("Exporting, and choosing thresholds.")
    exact, small = assemble(outline, stages, parent)

    settings = Settings()
    thresholds = _choose_thresholds(small, validation, settings)
    for stage, threshold in thresholds.items():
        job.say(f"Threshold of the {stage}: {threshold}.")
    exact, small = (_with_thresholds(pack, thresholds) for pack in (exact, small))
    scores = evaluate(small, validation, settings)
    card = write_card(plan, parent, learning, scores, evaluate(exact, validation, settings))
    replace(exact, card=card).write_folder(out / "work" / "float")
    replace(small, card=card).write_folder(out)
    return scores


@contextmanager
def open_job(
    plan: Plan,
    outline: Outline,
    parent: Pack | None,
    data: Dataset,
    out: Path,
    progress: Progress,
    started: float,
    reserve_s: float,
) -> Iterator[Job]:
    """Seeded, and with the checkpoints and spent time of any earlier try."""
    work = out / "work" / _fingerprint(data, plan, parent)
    clock = Clock(plan.minutes * 60, reserve_s, started, work / "spent.txt")
    torch.manual_seed(plan.seed)
    torch.set_num_threads(usable_cores() - drawing_processes())
    # A resumed run must not replay the scenes that it has already seen.
    rng = np.random.default_rng([plan.seed, int(clock.earlier_s)])
    device = "cuda" if torch.cuda.is_available() else "cpu"
    job = Job(plan, outline, parent, data, work, progress, rng, clock, device)
    where = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    job.say(f"Learning from {len(data.photos)} photos, on {where}.")
    for left_by_a_kill in out.glob(f"work/*/{job.decoded.name}"):
        shutil.rmtree(left_by_a_kill)
    job.decoded.mkdir(parents=True)
    try:
        yield job
    finally:
        shutil.rmtree(job.decoded, ignore_errors=True)


def _outline(data: Dataset, task: Task, origin: Outline | None, plan: Plan) -> Outline:
    fields: dict[str, object] = {"description": f"Finds {', '.join(data.label_names)}"[:500]}
    if origin:
        kept = set(Outline.model_fields)
        # A fitted curve belongs to the weights that measured its photos.
        fields = origin.model_dump(include=kept, exclude={"disease": {"curve"}}, exclude_unset=True)
    if "equalisation" in RECIPES[plan.recipe].additions:
        fields |= {"equalise": "equalisation" not in plan.without}
    named = {"format": 1, "name": plan.name, "version": plan.version}
    return Outline.model_validate(fields | named | {"task": task, "labels": data.labels})


def _fingerprint(data: Dataset, plan: Plan, parent: Pack | None) -> str:
    """A run resumes only from checkpoints of the same data and plan."""
    digest = hashlib.sha256(repr((plan, data.labels, parent and parent.digest)).encode())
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

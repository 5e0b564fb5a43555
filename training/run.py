"""One training run: split the data, train, choose thresholds, and write the pack with its card."""

import hashlib
from dataclasses import replace
from pathlib import Path

from rich.progress import Progress

from cropscout.errors import Code, CropScoutError
from cropscout.packs.pack import Pack, check_vacant
from cropscout.settings import Settings

from .card import write_card
from .compact.recipe import train_compact
from .dataset import Dataset
from .evaluation import Evaluation, evaluate, fair_threshold, first_stage_of, predict
from .plan import Plan


def train_pack(
    data: Dataset, plan: Plan, out: Path, settings: Settings, progress: Progress
) -> Evaluation:
    """Returns the int8 pack's scores on the photos that were held back."""
    check_vacant(out)
    if plan.any_board and len(data.labels) != 1:
        message = f"--any-board adds drawn moths, so it needs one label; found {data.labels}"
        raise CropScoutError(Code.DATA_INVALID, message)
    learning, validation = data.split(plan.seed)
    for photo in validation.photos:  # a bad file should stop the run now, not at its end
        photo.decode(1 / 8)
    work = out / "work" / _fingerprint(data, plan)
    work.mkdir(parents=True, exist_ok=True)

    exact, small = train_compact(learning, plan, work, progress)
    thresholds = _choose_thresholds(small, validation, settings)
    exact, small = (_with_thresholds(pack, thresholds) for pack in (exact, small))
    scores = evaluate(small, validation, settings)
    card = write_card(plan, learning, scores, evaluate(exact, validation, settings))
    replace(exact, card=card).write_folder(out / "work" / "float")
    replace(small, card=card).write_folder(out)
    return scores


def _fingerprint(data: Dataset, plan: Plan) -> str:
    """A run resumes only from checkpoints of the same data and plan."""
    photos = [(p.path.name, p.boxes.xyxy.tolist(), p.boxes.classes.tolist()) for p in data.photos]
    return hashlib.sha256(repr((plan, data.labels, photos)).encode()).hexdigest()[:12]


def _choose_thresholds(pack: Pack, validation: Dataset, settings: Settings) -> dict[str, float]:
    truths = [photo.boxes for photo in validation.photos]
    return {
        stage: fair_threshold(predict(variant, validation, settings), truths)
        for stage, variant in (("detector", first_stage_of(pack)), ("classifier", pack))
    }


def _with_thresholds(pack: Pack, thresholds: dict[str, float]) -> Pack:
    stages = {
        name: stage.model_copy(update={"threshold": thresholds[name]})
        for name, stage in pack.manifest.stages.items()
    }
    return replace(pack, manifest=pack.manifest.model_copy(update=stages))

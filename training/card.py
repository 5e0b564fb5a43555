"""The model card of a freshly trained pack."""

from .dataset import Dataset
from .evaluation import Evaluation, Scores
from .plan import Plan

_CARD = """\
# {plan.name}, version {plan.version}

Finds: {labels}.

## Training

It learned from {photos} photos with {boxes} boxes, starting from timm's MobileNetV4-small
(ImageNet weights, Apache-2.0). The photos' source and licence are not recorded: state them here
before you share the pack.

    cropscout train DATA --out {plan.name} {options}

## Figures

Measured on {held.photos} photos with {held.boxes} boxes that were held back from training.
They also chose the thresholds, so run `cropscout evaluate` on other photos for figures to report.

| Pack | AP50 | Precision | Recall | Count error |
|---|---|---|---|---|
{rows}

## Where it fails

It is untested on any camera, background or species that the training photos do not show.
"""


def write_card(plan: Plan, learning: Dataset, held: Evaluation, in_float: Scores) -> str:
    variants = {"int8": held, "int8, stage one alone": held.without_second_stage, "float": in_float}
    rows = (f"| {' | '.join([name, *s.cells()])} |" for name, s in variants.items() if s)
    options = f"--recipe {plan.recipe} --minutes {plan.minutes:g} --seed {plan.seed}"
    return _CARD.format(
        plan=plan,
        labels=", ".join(learning.labels),
        photos=len(learning.photos),
        boxes=learning.box_count,
        options=options + " --any-board" * plan.any_board,
        held=held,
        rows="\n".join(rows),
    )

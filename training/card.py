"""The model card of a freshly trained pack."""

from cropscout.packs.pack import Pack, markdown_table

from .dataset import Dataset
from .evaluation import Evaluation, tabulate
from .plan import Plan

_CARD = """\
# {plan.name}, version {plan.version}

Finds: {labels}.

## Training

It learned from {photos} photos, starting from {start}.
The photos' source and licence are not recorded: state them here before you share the pack.

    cropscout train DATA --out {plan.name} {options}

## Figures

Measured on {held} photos that were held back from training. They also chose the thresholds, so
run `cropscout evaluate` on other photos for figures to report.

{table}

## Where it fails

It is untested on any camera, background or species that the training photos do not show.
"""


def write_card(
    plan: Plan, parent: Pack | None, learning: Dataset, in_int8: Evaluation, in_float: Evaluation
) -> str:
    options = f"--recipe {plan.recipe} --minutes {plan.minutes:g} --seed {plan.seed}"
    options += f" --from {plan.origin}" * bool(plan.origin) + " --any-board" * plan.any_board
    start = "timm's MobileNetV4-small (ImageNet weights, Apache-2.0)"
    if parent:
        start = f"{parent.manifest.name} {parent.manifest.version}, whose card's credits apply too"
    return _CARD.format(
        plan=plan,
        labels=", ".join(learning.label_names),
        photos=len(learning.photos),
        start=start,
        options=options + " --unlike OTHER_PHOTOS" * bool(plan.unlike),
        held=in_int8.photos,
        table=markdown_table(tabulate({"int8": in_int8, "Float": in_float})),
    )

"""`dbtnet` on a folder of crops for each species. Like `teach`, it gives a pack a species stage."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from rich.progress import Progress

from cropscout.arrays import Pixels
from cropscout.packs.library import DEFAULT_PACK, shipped_pack
from cropscout.packs.outline import Outline
from cropscout.packs.pack import Pack, markdown_table
from cropscout.settings import Settings

from ..card import command_options, starting_point
from ..dataset import VALIDATION_SHARE, Dataset, LabelledPhoto, invalid
from ..duplicates import same_pictures, thumbnail
from ..evaluation import tabulate
from ..evaluation.species import SpeciesEvaluation, evaluate_species
from ..export import Trained, to_int8, to_onnx
from ..feeding import scene_batches
from ..formats import has_labels
from ..formats.files import unpacked
from ..loop import fit
from ..plan import Job, Plan
from ..run import open_job
from ..species.examples import Examples, read_examples
from ..species.teaching import load_crop, with_species
from ..stored import Stored, prepare_each
from . import studies
from .backbones import Design
from .catalogue import refusal
from .dbtnet import DbtNet

BATCH = 32
MIN_LENGTH_PX = 28
EXPORT_S = 12
DOUBTED_SHARE = 0.1  # of the held-back crops that are nearest to their own species
_CARD = """
Version {plan.version} names the insects that the stages above find, with DBTNet. It learned from
{count} crops, whose source and licence are not recorded, starting from {start}.

    cropscout train CROPS --out {plan.name} {options}

These figures are on {held} crops that were held back. They also chose the threshold, so run
`cropscout evaluate` on other crops for figures to report. A species that it never saw often gets a
name.

{table}
"""


def holds_crops(path: Path) -> bool:
    return not has_labels(path, "train")


def train_species(
    path: Path,
    origin: Pack | Outline | None,
    plan: Plan,
    out: Path,
    progress: Progress,
    started: float,
) -> SpeciesEvaluation:
    """Returns the pack's scores on the held-back crops."""
    if plan.any_board or plan.unlike:
        raise refusal("--any-board and --unlike need labelled photos, not a folder of crops")
    base = origin if isinstance(origin, Pack) else shipped_pack(DEFAULT_PACK)
    outline = origin.manifest if isinstance(origin, Pack) else origin or base.manifest
    outline.require_insects()
    base = base.revised(name=plan.name, version=plan.version)
    split = "train" if ((path := unpacked(path)) / "train").is_dir() else "teach"
    examples = read_examples(path, split, outline.counted_labels)
    learning, held = _hold_back(examples, np.random.default_rng(plan.seed))

    labels = [label for label, _ in examples.species]
    groups = [paths for _, paths in learning.species] + learning.others
    data = Dataset(labels, [LabelledPhoto(path) for paths in groups for path in paths])
    with open_job(plan, outline, base, data, out, progress, started, EXPORT_S) as job:
        trained = _learn(job, groups)
    threshold = _choose_threshold(trained, held)
    graph = to_onnx(trained.network, "species", trained.samples[0])
    exact, small = (
        with_species(base, onnx, labels, threshold, MIN_LENGTH_PX, card="")
        for onnx in (graph, to_int8(graph, trained))
    )
    scores, in_float = (evaluate_species(pack, held, Settings()) for pack in (small, exact))
    card = _CARD.format(
        plan=plan,
        count=len(data.photos),
        start=starting_point(plan, None),
        options=command_options(plan),
        held=scores.photos,
        table=markdown_table(tabulate({"int8": scores, "Float": in_float})),
    )
    replace(exact, card=exact.card + card).write_folder(out / "work" / "float")
    replace(small, card=small.card + card).write_folder(out)
    return scores


def _hold_back(examples: Examples, rng: Generator) -> tuple[Examples, Examples]:
    """Some crops of each species. Copies of one picture stay together."""
    every = [path for _, paths in examples.species for path in paths]
    pictures = dict(zip(every, same_pictures(every, [*map(_thumbnail, every)]), strict=True))
    learning, held = [], []
    for label, paths in examples.species:
        own = list(dict.fromkeys(pictures[path] for path in paths))
        if len(own) < 2:
            raise invalid(paths[0].parent, f"{label.name} needs at least two crops that differ")
        chosen = set(rng.permutation(own)[: max(1, round(len(own) * VALIDATION_SHARE))])
        learning.append((label, [path for path in paths if pictures[path] not in chosen]))
        held.append((label, [path for path in paths if pictures[path] in chosen]))
    return Examples(learning, examples.others), Examples(held, [])


def _thumbnail(path: Path) -> Pixels:
    photo = (labelled := LabelledPhoto(path)).open()
    with labelled.named_in_errors():
        return thumbnail(photo)


def _learn(job: Job, groups: list[list[Path]]) -> Trained:
    """Each group is a class, and comes up as often as any. Those after the species get no name."""
    design = Design.of(job.plan)
    network = DbtNet(design, len(groups), len(job.data.labels))
    paths, augmentation = [p for paths in groups for p in paths], studies.augmentation_of(design)
    stored = prepare_each(job, lambda path: Stored.write(load_crop(path), job.decoded), paths)
    crops = dict(zip(paths, stored, strict=True))

    def draw(rng: Generator) -> tuple[Pixels, int]:
        group = groups[position := int(rng.integers(len(groups)))]
        return augmentation.of_crop(crops[group[rng.integers(len(group))]].read(), rng), position

    samples = [np.stack([draw(job.rng)[0] for _ in range(4)]) for _ in range(16)]
    batches = (map(np.stack, zip(*b, strict=True)) for b in scene_batches(draw, BATCH, job.rng))
    job.clock.keep_back(studies.export_seconds(network))
    _, pace = studies.batch_and_pace(design)
    fit(network, lambda: network.loss_on(*next(batches)), job=job, stage="species", pace=pace)
    return Trained(network, samples, {})


@torch.no_grad()
def _choose_threshold(trained: Trained, held: Examples) -> float:
    right = []
    for position, (_, paths) in enumerate(held.species):
        for path in paths:
            scores = trained.network(torch.from_numpy(load_crop(path))[None])[0]
            right += [scores.max().item()] * (scores.argmax().item() == position)
    return round(float(np.clip(np.quantile(right or [0.5], DOUBTED_SHARE), 0.05, 0.9)), 3)

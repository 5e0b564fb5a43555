"""Give a pack that finds insects a stage that names them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.progress import Progress

from cropscout.arrays import Floats, Pixels
from cropscout.crops import PORTRAIT_PX, squared, turned_views
from cropscout.packs.outline import Label
from cropscout.packs.pack import Model, Pack, markdown_table
from cropscout.runtimes.engine import Engine, Graph
from cropscout.settings import Settings

from ..dataset import LabelledPhoto, at_most, invalid
from . import backbone
from .backbone import Builder
from .examples import Examples
from .rule import RUNNER_UP_SHARE, Rule, unseen_scores

MIN_EXAMPLES, MAX_EXAMPLES = 2, 200  # of one species
ALL_VIEWS_UP_TO = 200  # examples
CALIBRATION_EXAMPLES = 12
HEADING = "\n## Species\n"
_CARD = """
Version {version} names the insects that the stages above find, with `{backbone}`.
It was taught from {count} examples, whose source and licence are not recorded. Left out in turn,
{top:.0%} were nearest to their own species and {named:.0%} were named rightly. They also chose the
threshold, so run `cropscout evaluate` on other crops for figures to report. A close relative that
was not taught may get a taught name.

{table}
"""


def teach_pack(
    base: Pack, examples: Examples, min_length_px: float, settings: Settings, progress: Progress
) -> Pack:
    for label, photos in examples.species:
        if len(photos) < MIN_EXAMPLES:
            raise invalid(photos[0].parent, f"{label.name} needs at least {MIN_EXAMPLES} examples")
    groups = [at_most(MAX_EXAMPLES, each) for each in examples.groups if len(each) >= MIN_EXAMPLES]
    classes = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    crops = np.stack([load_crop(path) for photos in groups for path in photos])

    samples = crops[np.linspace(0, len(crops) - 1, CALIBRATION_EXAMPLES).astype(int)]
    graph, features_name = backbone.build_int8(backbone.load_weights(settings.backbone), samples)
    features = _embed(graph.finish([features_name], 2), crops, settings, progress)

    count = len(examples.species)
    unseen, own = unseen_scores(features, classes)[classes < count], classes[classes < count]
    scores, is_nearest = unseen[np.arange(len(own)), own], unseen.argmax(axis=1) == own
    # The more species there are, the likelier a stranger is near one, so the less doubt is allowed.
    doubt = min(1.6, 0.9 + count**-0.5) * scores.std()
    threshold = round(float(np.clip(scores.mean() - doubt, 0.05, 0.9)), 3)
    _add_rule(graph, features_name, Rule.fit(features, classes), count)
    onnx = graph.finish(["scores"], 2)

    labels = examples.labels
    is_named = is_nearest & (scores >= threshold)
    rows = [
        (each.name, (own == n).sum(), is_named[own == n].sum()) for n, each in enumerate(labels)
    ]
    card = _CARD.format(
        version=base.manifest.version,
        backbone=Path(settings.backbone).name,
        count=len(own),
        top=is_nearest.mean(),
        named=is_named.mean(),
        table=markdown_table([("Species", "Examples", "Named rightly"), *rows]),
    )
    return with_species(base, onnx, labels, threshold, min_length_px, card)


def with_species(
    base: Pack, onnx: bytes, labels: list[Label], threshold: float, min_length_px: float, card: str
) -> Pack:
    """`card` becomes the last section of the pack's card."""
    model = Model.of("species", onnx)
    stage = {"file": "species.onnx", "sha256": model.sha256, "labels": labels}
    numbers = {"side_px": PORTRAIT_PX, "min_length_px": min_length_px, "threshold": threshold}
    description = f"Counts insects on traps, and names {', '.join(label.name for label in labels)}"
    pack = base.revised(species=stage | numbers, description=description[:500])
    card = base.card.partition(HEADING)[0] + HEADING + card
    return replace(pack, models={**base.models, "species": model}, card=card)


def load_crop(path: Path) -> Pixels:
    with LabelledPhoto(path).opened() as photo:
        pixels = photo.decode(min(1, PORTRAIT_PX / max(photo.width, photo.height)))
    return squared(pixels, PORTRAIT_PX)


def _embed(onnx: bytes, crops: Pixels, settings: Settings, progress: Progress) -> Floats:
    """Shape (crops, views, features). Insects stick to a board any way round."""
    engine, graph = Engine(), Graph("features", onnx)
    count = 8 if len(crops) <= ALL_VIEWS_UP_TO else 4

    def views_of(crop: Pixels) -> Floats:
        views = turned_views(crop, count)[:, None]
        return np.concatenate([engine.infer(graph, view, view.shape)[0] for view in views])

    with ThreadPoolExecutor(settings.workers) as pool:
        features = progress.track(pool.map(views_of, crops), len(crops), description="Teaching")
        return np.stack(list(features))


def _add_rule(graph: Builder, features: str, rule: Rule, species_count: int) -> None:
    """A crop that is nearest to an example of no species scores nothing."""
    add, across, zero = graph.add, np.array([1]), np.array(0.0)
    whitened = add("MatMul", add("Sub", features, rule.centre), rule.whitening)
    cosines = add("MatMul", backbone.unit(graph, whitened), rule.prototypes)
    # The runner-up, or zero: the best of those that are not the best.
    best = add("ReduceMax", cosines, across)
    runner_up = add(
        "ReduceMax", add("Where", add("Less", cosines, best), add("Relu", cosines), zero), across
    )
    named = add("Slice", cosines, np.array([0]), np.array([species_count]), across)
    scores = add("Sub", named, add("Mul", runner_up, np.array(RUNNER_UP_SHARE)))
    is_species = add("GreaterOrEqual", add("ReduceMax", named, across), best)
    add("Clip", add("Where", is_species, scores, zero), zero, np.array(1.0), name="scores")

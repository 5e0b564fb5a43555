"""CropScout beside the peer on a set's test photos, in alternating runs."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from cropscout.packs.library import shipped_pack
from cropscout.settings import Settings
from cropscout.training.dataset import Dataset
from cropscout.training.evaluation import BoxEvaluation, evaluate
from cropscout.training.evaluation.regions import RegionScores
from deploy.stack.installations import Embedded

from . import interfaces, peers
from .jobs import Job, repeated
from .timing import Timing, time_commands

ROUNDS = 3
HEADINGS = "Set-up", "Photos a second (range)", "CropScout is", "Peak MB", "Accuracy"


def race_commands(job: Job, test: Dataset, scratch: Path) -> Iterator[list[str]]:
    photos = repeated((photo.path for photo in test.photos), job.photos, scratch / "race")
    runs = {"CropScout `analyze`": [interfaces.analyze(job.pack, scratch / "race")]}
    runs |= {peer.title: peers.commands(job, peer, photos[: peer.photos]) for peer in job.peers}
    rows = _alternate({title: partial(time_commands, each) for title, each in runs.items()})
    for row, accuracy in zip(rows, _accuracies(job, test), strict=True):
        yield [*row, accuracy]


def race_servers(job: Job, photos: list[Path]) -> Iterator[list[str]]:
    with interfaces.rest(job, Embedded) as ours, interfaces.peer_rest(job) as theirs:
        servers = {"CropScout REST, durable": ours, "The first peer behind FastAPI": theirs}
        for server in servers.values():
            server.warm_up(photos)
        runs = {
            title: partial(each.time, photos, interfaces.CALLERS, 6)
            for title, each in servers.items()
        }
        yield from ([*row, ""] for row in _alternate(runs))


def _alternate(runs: Mapping[str, Callable[[], Timing]]) -> Iterator[list[str]]:
    """The first run is ours."""
    rounds = [[run() for run in runs.values()] for _ in range(ROUNDS)]
    ours = statistics.median(each[0].per_second for each in rounds)
    for title, timings in zip(runs, zip(*rounds, strict=True), strict=True):
        rates = [timing.per_second for timing in timings]
        rate, spread = statistics.median(rates), f"{min(rates):.1f} to {max(rates):.1f}"
        peak_mb = max(timing.peak_mb for timing in timings)
        yield [title, f"{rate:.1f} ({spread})", f"{ours / rate:.2f}x", f"{peak_mb:.0f}"]


def _accuracies(job: Job, test: Dataset) -> list[str]:
    own = evaluate(shipped_pack(job.pack), test, Settings())
    if isinstance(own, BoxEvaluation):
        figures = [own.ap50, *(peers.box_ap50(job, peer, test) for peer in job.peers)]
        return [f"AP50 {figure:.3f}" for figure in figures]
    scores: list[RegionScores] = [own, *(peers.region_scores(job, p, test) for p in job.peers)]
    return [f"Mean IoU {each.miou:.3f}" for each in scores]

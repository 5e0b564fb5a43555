"""A patch is a set of frames that overlaps join. It is placed as a whole, or not at all."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from cropscout.arrays import Floats

from .adjustment import Equations, spread_m
from .evidence import Evidence
from .ground import Ground
from .links import Link

MARKER_ERROR_M = 0.05
GPS_ERROR_M = 3.0
DRIFT = 0.015  # of the distance from an anchor, when markers give the scale and heading
REACH = 0.6  # from a frame's centre to its corners, in long sides
USUAL_SIDE_M = 4.0
MIN_MARKER_SPREAD_M, MIN_GPS_SPREAD_M = 0.3, 20


@dataclass(frozen=True)
class Patch:
    frames: list[int]
    evidence: list[Evidence]
    links: list[Link]  # by position in `frames`
    markers: dict[str, complex]

    @cached_property
    def sized_by(self) -> str | None:
        """What gives it a scale and a heading. Markers win over metadata."""
        marked = {self.markers[code] for each in self.evidence for code in each.fixes}
        if spread_m(list(marked)) > MIN_MARKER_SPREAD_M:
            return "markers"
        if (marked or self._gps) and any(each.span for each in self.evidence):
            return "pose"
        return "gps" if spread_m(self._gps) > MIN_GPS_SPREAD_M else None

    def fit(self) -> tuple[Floats, Floats]:
        """Each frame's span and centre. Off the ground, they are relative to the first frame."""
        equations = Equations(len(self.frames))
        side_m = float(np.median([abs(e.span) for e in self.evidence if e.span] or USUAL_SIDE_M))
        for link in self.links:
            equations.join(link, side_m)
        if not self.sized_by:
            equations.size(0, side_m, 0.001)
            equations.pin(0, 0, 0, 0.001)
            return equations.solve()
        _, sources = self.errors_m(np.full(len(self.frames), side_m))
        for n, each in enumerate(self.evidence):
            for code, point in each.fixes.items():
                equations.pin(n, point, self.markers[code], MARKER_ERROR_M)
            # Many fixes with one shared error would outvote the markers, so they come last.
            if each.gps_centre is not None and (sources[n] == "gps" or self.sized_by == "gps"):
                equations.pin(n, 0, each.gps_centre, GPS_ERROR_M)
            if each.span and self.sized_by == "pose":
                equations.size(n, each.span, each.doubt * abs(each.span))
        return equations.solve()

    def errors_m(self, sides_m: Floats) -> tuple[list[float], list[str]]:
        """Each frame's likely error, and its best evidence: error grows along each overlap."""
        drift, neighbours = self._drift(), defaultdict(list)
        for link in self.links:
            step_m = drift * abs(link.overlap.shift) * sides_m[link.second] + 0.001
            neighbours[link.first].append((step_m, link.second))
            neighbours[link.second].append((step_m, link.first))
        heap = [(MARKER_ERROR_M, n, "marker") for n, each in enumerate(self.evidence) if each.fixes]
        heap += [
            (GPS_ERROR_M, n, "gps") for n, e in enumerate(self.evidence) if e.gps_centre is not None
        ]
        heapq.heapify(heap)
        errors, sources = [np.inf] * len(self.frames), [""] * len(self.frames)
        while heap:
            error, n, source = heapq.heappop(heap)
            if not sources[n]:
                errors[n], sources[n] = error + drift * REACH * sides_m[n], source
                for step_m, other in neighbours[n]:
                    heapq.heappush(heap, (error + step_m, other, "overlap"))
        return errors, sources

    @cached_property
    def _gps(self) -> list[complex]:
        return [each.gps_centre for each in self.evidence if each.gps_centre is not None]

    def _drift(self) -> float:
        if self.sized_by == "pose":
            return float(np.median([each.doubt for each in self.evidence if each.span]))
        return max(DRIFT, GPS_ERROR_M / spread_m(self._gps) if self.sized_by == "gps" else 0)


def find_patches(evidence: list[Evidence], links: list[Link], ground: Ground) -> Iterator[Patch]:
    groups = DisjointSet(range(len(evidence)))
    for link in links:
        groups.merge(link.first, link.second)
    joining = defaultdict(list)
    for link in links:
        joining[groups[link.first]].append(link)
    for frames in map(sorted, groups.subsets()):
        at = {frame: n for n, frame in enumerate(frames)}
        own = [
            replace(k, first=at[k.first], second=at[k.second]) for k in joining[groups[frames[0]]]
        ]
        yield Patch(frames, [evidence[frame] for frame in frames], own, ground.markers)

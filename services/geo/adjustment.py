"""Fit all frames to the ground at once.

With points as complex numbers, each piece of evidence is a linear equation in the frames' spans
and centres, so the fit is one sparse least-squares problem.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from cropscout.arrays import Floats

from .links import Link

ROUNDS = 4
OUTLIER = 4  # an equation that misses by this many times its error counts half
LINK_ERROR = 0.003  # of the frame's long side


class Equations:
    def __init__(self, frame_count: int) -> None:
        self._count = frame_count
        self._cells: list[tuple[int, int, complex]] = []
        self._sides: list[complex] = []

    def pin(self, frame: int, point: complex, place: complex, error_m: float) -> None:
        """This point of the frame lies at that place."""
        self._add({2 * frame: point, 2 * frame + 1: 1}, place, error_m)

    def size(self, frame: int, span: complex, error_m: float) -> None:
        self._add({2 * frame: 1}, span, error_m)

    def join(self, link: Link, long_side_m: float) -> None:
        """Two points either side of the matched ones say all that those do."""
        points, first, second = link.overlap.points, 2 * link.first, 2 * link.second
        for point in (complex(points.mean() + side * points.std()) for side in (-1, 1)):
            there = link.overlap.turn * point + link.overlap.shift
            terms = {first: point, first + 1: 1, second: -there, second + 1: -1}
            self._add(terms, 0, LINK_ERROR * long_side_m)

    def solve(self) -> tuple[Floats, Floats]:
        """Each frame's span and centre. Equations that the others contradict lose their weight."""
        rows, columns, values = map(np.array, zip(*self._cells, strict=True))
        shape = len(self._sides), 2 * self._count
        matrix, sides = sparse.csr_array((values, (rows, columns)), shape), np.array(self._sides)
        weights = np.ones(len(sides))
        for _ in range(ROUNDS if shape[0] > shape[1] else 1):  # or none can be contradicted
            weighted = matrix.conj().T * weights
            solution = spsolve((weighted @ matrix).tocsc(), weighted @ sides)
            weights = 1 / (1 + abs((matrix @ solution - sides) / OUTLIER) ** 2)
        return solution[::2], solution[1::2]

    def _add(self, terms: dict[int, complex], side: complex, error_m: float) -> None:
        row = len(self._sides)
        self._cells += [
            (row, column, complex(factor) / error_m) for column, factor in terms.items()
        ]
        self._sides.append(complex(side) / error_m)


def spread_m(places: Sequence[complex]) -> float:
    return float(2 * np.std(places)) if len(places) else 0

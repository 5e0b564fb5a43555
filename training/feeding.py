"""Draw scenes in other processes while this one learns from them."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from cropscout.settings import usable_cores

from .scenes import Scene, Scenes


def drawing_processes() -> int:
    """Drawing a scene costs a little less than learning from it."""
    return min(usable_cores() // 2, 4)


class _Batches(IterableDataset[list[Scene]]):
    def __init__(self, scenes: Scenes, size: int, side_px: int, detail: float, seed: int) -> None:
        self._scenes, self._size, self._view, self._seed = scenes, size, (side_px, detail), seed

    def __iter__(self) -> Iterator[list[Scene]]:
        worker = get_worker_info()
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        while True:
            yield [self._scenes.draw(*self._view, rng) for _ in range(self._size)]


def scene_batches(
    scenes: Scenes, size: int, side_px: int, detail: float, rng: Generator
) -> Iterator[list[Scene]]:
    cv2.setNumThreads(1)  # its thread pool does not survive a fork
    batches = _Batches(scenes, size, side_px, detail, int(rng.integers(2**32)))
    yield from DataLoader(batches, batch_size=None, num_workers=drawing_processes())

"""Labelled photos, whatever format they were read from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from cropscout.arrays import Pixels
from cropscout.boxes import Boxes
from cropscout.errors import Code, CropScoutError
from cropscout.photos import Photo, read_file

VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    boxes: Boxes  # in pixels of the upright photo
    ignored: Boxes  # regions where a finding is neither right nor wrong
    labelled_size: tuple[int, int] | None = None

    def open(self) -> Photo:
        with self.named_in_errors():
            photo = Photo(read_file(self.path))
            size = photo.width, photo.height
            if self.labelled_size not in (None, size):
                message = f"it was labelled at {self.labelled_size}, but upright it measures {size}"
                raise CropScoutError(Code.DATA_INVALID, message)
            if (self.boxes.clipped(*size).sizes == 0).any():
                raise CropScoutError(Code.DATA_INVALID, "one of its boxes lies outside it")
        return photo

    def decode(self, min_scale: float) -> Pixels:
        photo = self.open()
        with self.named_in_errors():
            return photo.decode(min_scale)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except CropScoutError as error:
            raise CropScoutError(error.code, f"{self.path}: {error}") from error


@dataclass(frozen=True)
class Dataset:
    labels: list[str]
    photos: list[LabelledPhoto]

    @property
    def box_count(self) -> int:
        return sum(len(photo.boxes) for photo in self.photos)

    def split(self, seed: int) -> tuple[Self, Self]:
        """A part to learn from, and a part that only chooses thresholds."""
        boxed = [index for index, photo in enumerate(self.photos) if len(photo.boxes)]
        if len(boxed) < 2:
            raise CropScoutError(Code.DATA_INVALID, "training needs at least two photos with boxes")
        count = max(1, round(len(boxed) * VALIDATION_SHARE))
        held = set(np.random.default_rng(seed).choice(boxed, count, replace=False).tolist())
        return (
            replace(self, photos=[p for i, p in enumerate(self.photos) if i not in held]),
            replace(self, photos=[p for i, p in enumerate(self.photos) if i in held]),
        )

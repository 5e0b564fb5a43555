"""Random square views of labelled photos, at about the working scale."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.random import Generator

from cropscout.arrays import Floats, Mask, Pixels
from cropscout.boxes import Boxes, areas, centres
from cropscout.scale import working_scale
from cropscout.services.detector.tiles import spans

from .dataset import LabelledPhoto
from .job import Job
from .stored import Stored, prepare_each

MIN_SHOWN_SHARE = 0.6  # a target cut by the view's edge is ignored when less of it shows


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    boxes: Boxes
    ignored: Boxes

    def warped(self, linear: Floats, offset: Floats, side_px: int) -> Self:
        pixels = warp(self.pixels, linear, offset, side_px)
        boxes, ignored = (_moved(part, linear, offset) for part in (self.boxes, self.ignored))
        return replace(self, pixels=pixels, boxes=boxes, ignored=ignored).trimmed()

    def ignores(self, points: Floats) -> Mask:
        low, high = self.ignored.xyxy[:, :2], self.ignored.xyxy[:, 2:]
        inside: Mask = (points[:, None] >= low) & (points[:, None] <= high)
        return np.asarray(np.any(inside.all(axis=2), axis=1))

    def trimmed(self) -> Self:
        side = len(self.pixels)
        inside, ignored = self.boxes.clipped(side, side), self.ignored.clipped(side, side)
        needed = np.minimum(MIN_SHOWN_SHARE * areas(self.boxes.xyxy), (side / 2) ** 2)
        whole = areas(inside.xyxy) >= needed
        ignored = Boxes.join([ignored, inside[~whole]])
        return replace(self, boxes=inside[whole], ignored=ignored[ignored.sizes > 0])


@dataclass(frozen=True)
class Source:
    """A photo as serving decodes it, with its boxes in those pixels."""

    stored: Stored
    boxes: Boxes
    ignored: Boxes
    to_working: float

    @classmethod
    def load(cls, labelled: LabelledPhoto, working_pixels: int, folder: Path) -> Self:
        photo = labelled.open()
        scale = working_scale(photo.width, photo.height, working_pixels)
        pixels = labelled.decode(scale)
        x, y = pixels.shape[1] / photo.width, pixels.shape[0] / photo.height
        boxes, ignored = labelled.boxes.scaled(x, y), labelled.ignored.scaled(x, y)
        return cls(Stored.write(pixels, folder), boxes, ignored, scale / x)

    @property
    def scene(self) -> Scene:
        """Its pixels are read-only."""
        return Scene(self.stored.read(), self.boxes, self.ignored)

    def view(self, side_px: int, zoom: float, rng: Generator) -> Scene:
        """Mirrored and turned at random, and mostly near a target, since most ground is bare."""
        scene = self.scene
        scale = self.to_working * zoom * np.exp(rng.normal(0, 0.06, 2))
        reach = side_px / 2 / scale
        size = np.array(scene.pixels.shape[1::-1])
        centre = rng.uniform(0, size)
        if len(scene.boxes) and rng.random() < 0.8:
            centre = rng.choice(centres(scene.boxes.xyxy)) + rng.uniform(-0.9, 0.9, 2) * reach
        centre = np.minimum(np.maximum(centre, 0.9 * reach), np.maximum(size - 0.9 * reach, reach))
        linear = turned(scale, 0, rng)
        return scene.warped(linear, side_px / 2 - linear @ centre, side_px)


def load_sources(job: Job, working_pixels: int) -> list[Source]:
    load = partial(Source.load, working_pixels=working_pixels, folder=job.decoded)
    sources = prepare_each(job, load, job.data.photos)
    box_px = np.median(np.concatenate([s.boxes.sizes * s.to_working for s in sources]))
    frames = [np.multiply(s.stored.shape[:2], s.to_working).round().astype(int) for s in sources]
    height, width = sorted(frames, key=np.prod)[len(frames) // 2]
    job.say(
        f"Scale: {width}x{height} for a typical photo, with a median box of {box_px:.0f} pixels. "
        f"Tiles: {len(spans(width))} by {len(spans(height))}."
    )
    return sources


def box_sides_px(sources: list[Source]) -> Floats:
    """(boxes, 2) widths and heights, at the working scale."""
    xyxy = np.concatenate([source.boxes.xyxy * source.to_working for source in sources])
    return np.asarray(xyxy[:, 2:] - xyxy[:, :2])


def warp(pixels: Pixels, linear: Floats, offset: Floats, side_px: int, **options: Any) -> Pixels:
    # OpenCV counts from the centres of pixels, and boxes from their corners.
    affine = np.c_[linear, offset + linear.sum(axis=1) / 2 - 0.5]
    return cv2.warpAffine(pixels, affine, (side_px, side_px), **options)


def _moved(boxes: Boxes, linear: Floats, offset: Floats) -> Boxes:
    """Each box turns as the ellipse in it would; one drawn round its corners would only grow."""
    middles = centres(boxes.xyxy) @ linear.T + offset
    halves = np.sqrt(np.square(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]) @ np.square(linear.T)) / 2
    return replace(boxes, xyxy=np.c_[middles - halves, middles + halves].astype(np.float32))


def turned(scale: Floats, angle: float, rng: Generator) -> Floats:
    """A matrix that scales, mirrors and swaps the axes at random, and turns by `angle` radians."""
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.asarray(turn @ rng.permutation(np.diag(scale * rng.choice([-1, 1], 2))))


class Scenes:
    """The photos as they are, under a little variation of scale and light."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        # A photo with many boxes has more to teach, and was labelled with more care.
        weights = np.array([len(source.boxes) + 5.0 for source in sources])
        self.chances = weights / weights.sum()

    def draw(self, side_px: int, detail: float, rng: Generator) -> Scene:
        """A scene with `detail` pixels to each pixel of the working scale."""
        source = self.sources[rng.choice(len(self.sources), p=self.chances)]
        scene = source.view(side_px, detail * log_uniform(rng, 0.78, 1.35), rng)
        return replace(scene, pixels=relit(scene.pixels, detail, rng))


def relit(pixels: Pixels, detail: float, rng: Generator) -> Pixels:
    gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3))
    levels = np.linspace(0, 1, 256)[:, None] ** log_uniform(rng, 0.75, 1.3)
    pixels = apply_curves(pixels, levels * gains * 255)
    if rng.random() < 0.15:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.1) * detail)
    return pixels


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def apply_curves(pixels: Pixels, curves: Floats) -> Pixels:
    """`curves` has shape (256, 3): what each level of each channel becomes."""
    return cv2.LUT(pixels, curves.clip(0, 255).astype(np.uint8)[None])

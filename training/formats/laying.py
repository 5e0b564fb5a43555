"""Lay what a label file says on the upright photo."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PIL import ExifTags

from cropscout.arrays import Floats, Indices
from cropscout.boxes import Boxes, areas
from cropscout.packs.outline import plain_name

from ..dataset import LabelledPhoto
from .marks import Labelling, Mark

# For each sideways EXIF orientation: whether x and y run backwards, once they have been swapped.
_BACKWARDS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def lay(labelling: Labelling, bare: LabelledPhoto, classes: Mapping[str, int]) -> LabelledPhoto:
    """`classes` has the position of each plain name. Marks that do not fit are noted as faults."""
    photo, marks, read_mask = bare.open(), labelling.marks, labelling.read_mask
    size = photo.width, photo.height
    backwards = _BACKWARDS.get(photo.tags.get(ExifTags.Base.Orientation, 1))
    if labelling.in_shares:
        marks = [mark.moved(lambda points: points * size) for mark in marks]
    elif labelling.size not in (None, size):
        if not (backwards and labelling.size == size[::-1]):
            was, now = ("{}x{}".format(*each or ()) for each in (labelling.size, size))
            raise ValueError(f"{bare.path.name} was labelled at {was}, but it measures {now}")
        # The tool showed the pixels as they are stored, as LabelImg did until 2020.
        marks = [mark.moved(partial(_turned, size, backwards)) for mark in marks]
        read_mask = read_mask and partial(_turned_mask, read_mask, backwards)

    wanted = [mark for mark in marks if not mark.is_ignored]
    positions = np.array([classes[plain_name(mark.name)] for mark in wanted], int)
    boxes = Boxes.certain(_bounds(wanted), positions)
    inside = boxes.clipped(*size)
    for mark, whole, part in zip(wanted, boxes.xyxy, areas(inside.xyxy), strict=True):
        place = f"the {mark.name} at {', '.join(f'{edge:g}' for edge in whole)} on {bare.path.name}"
        if part < areas(whole) / 2:
            labelling.note_fault(f"{place} lies mostly outside it")
        elif (whole <= 1).all():
            labelling.note_fault(f"{place} is in shares of its size, and not in pixels")
    ignored = Boxes.certain(_bounds([mark for mark in marks if mark.is_ignored]))
    return LabelledPhoto(bare.path, inside, ignored, [mark.shape for mark in wanted], read_mask)


def _bounds(marks: list[Mark]) -> Floats:
    return np.array([(*mark.corners.min(axis=0), *mark.corners.max(axis=0)) for mark in marks])


def _turned(size: tuple[int, int], backwards: tuple[bool, bool], points: Floats) -> Floats:
    return np.where(backwards, size - points[:, ::-1], points[:, ::-1])


def _turned_mask(read: Callable[[], Indices], backwards: tuple[bool, bool]) -> Indices:
    return np.ascontiguousarray(
        read().T[:: -1 if backwards[1] else 1, :: -1 if backwards[0] else 1]
    )

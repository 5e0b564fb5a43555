"""Read a folder of photos beside a folder of masks: in colours, or in class numbers."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cropscout.arrays import Indices
from cropscout.packs.outline import MAX_REGION_LABELS, Label

from ..dataset import UNLABELLED, Dataset, LabelledPhoto, invalid
from .files import listed_names, photos_by_stem, read_lines

_MASK_ENDINGS = ("", "_mask", "-mask")


def read_masks(folder: Path) -> Dataset:
    """Class numbers are named by a list of classes, and colours by labelmap.txt or by a pack."""
    photos, masks = photos_by_stem(folder / "images"), photos_by_stem(folder / "masks")
    files = {}
    for stem, photo in photos.items():
        named = (stem.with_name(stem.name + ending) for ending in _MASK_ENDINGS)
        if (mask := next(filter(None, map(masks.get, named)), None)) is None:
            raise invalid(photo, "it has no mask")
        files[photo] = mask
    nearby = folder, folder.resolve().parent
    names = listed_names(*nearby)
    sizes, values = {}, set[int]()
    for photo, file in files.items():
        codes = _read_codes(file, by_number=names is not None)
        sizes[photo] = codes.shape[1], codes.shape[0]
        values |= set(np.unique(codes[:, 1:][np.diff(codes) != 0]).tolist())
        values |= set(codes[:, 0].tolist())
        if len(values) > MAX_REGION_LABELS:
            message = f"the masks have over {MAX_REGION_LABELS} colours; save them as PNG"
            raise invalid(file, f"{message}, with no smoothing")
        if names and (unnamed := values - {*range(len(names)), UNLABELLED}):
            raise invalid(file, f"class {min(unnamed)} has no name")
    if names:
        known, labels = list(range(len(names))), [Label(name=name) for name in names]
    else:
        known, colour_names = sorted(values), _read_label_map(*nearby)
        colours = [f"#{code:06x}" for code in known]
        labels = [Label(name=colour_names.get(c, c), colour=c) for c in colours]
    if known[0] == 0:
        name = labels[0].name if labels[0].name[0] not in "#_" else "background"
        labels[0] = labels[0].model_copy(update={"name": name, "role": "background"})
    read = partial(_read_classes, known, names is not None)
    return Dataset(
        labels,
        [
            LabelledPhoto(p, labelled_size=sizes[p], read_mask=partial(read, files[p]))
            for p in files
        ],
    )


def _read_classes(known: list[int], by_number: bool, file: Path) -> Indices:
    codes = _read_codes(file, by_number)
    classes = np.full(codes.shape, UNLABELLED, np.uint8)
    for position, code in enumerate(known):
        classes[codes == code] = position
    return classes


def _read_codes(file: Path, by_number: bool) -> Indices:
    """Each pixel's class number, or its colour as 0xRRGGBB. A transparent pixel is black."""
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
            if by_number and len(image.getbands()) == 1:
                return np.asarray(image).astype(np.uint32)
            rgba = np.asarray(image.convert("RGBA")).view(">u4")[..., 0]
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise invalid(file, f"it is not a readable picture ({error})") from error
    if by_number:
        raise invalid(file, "a list of classes names numbers, but this mask is in colour")
    return np.where(rgba & 0xFF, rgba >> 8, 0)


def _read_label_map(*folders: Path) -> dict[str, str]:
    """CVAT's lines, such as `lesion:255,0,0::`."""
    file = next(filter(Path.is_file, (folder / "labelmap.txt" for folder in folders)), None)
    names = {}
    for number, line in enumerate(read_lines(file) if file else [], 1):
        if file and line and not line.startswith("#"):
            try:
                name, colour, *_ = line.split(":")
                red, green, blue = map(int, colour.split(","))
                names[f"#{bytes([red, green, blue]).hex()}"] = name.strip()
            except ValueError as error:
                raise invalid(file, f"line {number}: expected name:red,green,blue") from error
    return names

"""Read YOLO labels: a text file for each photo, with a box or a polygon on each line."""

from pathlib import Path, PureWindowsPath

import numpy as np
import yaml
from pydantic import BaseModel, ValidationError

from cropscout.boxes import Boxes
from cropscout.errors import describe
from cropscout.packs.outline import Label

from ..dataset import Dataset, LabelledPhoto, Shape, invalid
from .files import NAME_FILES, listed_names, photos_by_stem, read_lines, visible_files

SLACK = 0.05  # tools let a corner pass the photo's edge a little
_SPLITS = {"train": ["train"], "test": ["test", "val"]}


class _Description(BaseModel, coerce_numbers_to_str=True):
    names: list[str] | dict[int, str]
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None


def find_yolo(path: Path, split: str) -> tuple[Path, Path, dict[int, str]] | None:
    """The folders of photos and of labels, and the class names, if this is a YOLO set."""
    root = path.parent if path.is_file() else path
    nearby = [root, root.resolve().parent]
    files = [path] if path.is_file() else [f for d in nearby for f in sorted(d.glob("data*.y*ml"))]
    description = _read_description(files[0]) if files else None
    places = [root / "images", root]
    for name in reversed(_SPLITS[split]):
        # The paths in it are often those of someone else's machine, so their ends are tried too.
        written = getattr(description, name, None)
        parts = PureWindowsPath(written).parts if isinstance(written, str) else ()
        ends = [root.joinpath(*parts[n:]) for n in range(len(parts) - 1) if parts[n] != ".."]
        places = [*ends, root / name / "images", root / "images" / name, *places]
    for photos in filter(Path.is_dir, places):
        labels = _labels_beside(photos)
        names = description.names if description else listed_names(labels, labels.parent, *nearby)
        if names and labels.is_dir() and any(labels.glob("*.txt")):
            return photos, labels, names if isinstance(names, dict) else dict(enumerate(names))
        if labels != photos and labels.is_dir() and not names:
            raise invalid(root, "its YOLO labels need a data.yaml or classes.txt with their names")
    return None


def read_yolo(photo_folder: Path, label_folder: Path, names: dict[int, str]) -> Dataset:
    """A photo with no label file shows nothing."""
    photos = photos_by_stem(photo_folder)
    files = {
        file.relative_to(label_folder).with_suffix(""): file
        for file in visible_files(label_folder)
        if file.suffix.lower() == ".txt" and file.name not in NAME_FILES
    }
    if orphans := sorted(files.keys() - photos.keys()):
        raise invalid(files[orphans[0]], "its photo is missing")
    labelled = [_read_photo(path, files.get(stem), list(names)) for stem, path in photos.items()]
    return Dataset([Label(name=name.strip()) for name in names.values()], labelled)


def _read_description(file: Path) -> _Description:
    try:
        return _Description.model_validate(yaml.safe_load(file.read_bytes()))
    except yaml.YAMLError as error:
        raise invalid(file, " ".join(str(error).split())) from error
    except ValidationError as error:
        raise invalid(file, describe(error.errors())) from error


def _labels_beside(photos: Path) -> Path:
    if photos.name == "images":
        return photos.with_name("labels")
    return (
        photos.parent.with_name("labels") / photos.name
        if photos.parent.name == "images"
        else photos
    )


def _read_photo(path: Path, file: Path | None, numbers: list[int]) -> LabelledPhoto:
    photo = LabelledPhoto(path).open()
    size = np.array([photo.width, photo.height])
    xyxy, classes, shapes = [], [], list[Shape]()
    for line_number, line in enumerate(read_lines(file) if file else [], 1):
        if not (file and line):
            continue
        try:
            number, corners = _parse(line)
            if number not in numbers:
                raise ValueError(f"class {number:g} has no name")
        except ValueError as error:
            raise invalid(file, f"line {line_number}: {error}") from error
        corners = corners.clip(0, 1) * size
        xyxy.append(np.r_[corners.min(axis=0), corners.max(axis=0)])
        classes.append(numbers.index(int(number)))
        shapes.append([corners] if len(corners) > 2 else [])
    return LabelledPhoto(path, Boxes.certain(np.array(xyxy), np.array(classes, int)), shapes=shapes)


def _parse(line: str) -> tuple[float, np.ndarray]:
    """The class, and the two corners of a box or all those of a polygon."""
    number, *values = map(float, line.split())
    if len(values) < 4 or len(values) % 2:
        raise ValueError("expected a class and then x y width height, or pairs of x y")
    corners = np.array(values).reshape(-1, 2)
    if not np.all(abs(corners - 0.5) <= 0.5 + SLACK):
        raise ValueError("coordinates must be shares of the photo's size, from 0 to 1")
    if len(corners) == 2:
        corners = corners[0] + corners[1] * [[-0.5], [0.5]]
    if not np.ptp(corners.clip(0, 1), axis=0).all():
        raise ValueError("it has no width or no height")
    return number, corners

"""Read a COCO data set of boxes, with or without polygons."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from cropscout.boxes import Boxes, areas
from cropscout.errors import describe
from cropscout.packs.outline import Label, Text

from ..dataset import Dataset, LabelledPhoto, Shape, invalid


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel, str_strip_whitespace=True):
    id: int | str
    name: Text


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False
    segmentation: list[list[FiniteFloat]] | object = Field(None, union_mode="left_to_right")

    @property
    def shape(self) -> Shape:
        """Empty if it has no polygons: a run-length mask is not read."""
        rows = self.segmentation if isinstance(self.segmentation, list) else []
        whole = (row for row in rows if isinstance(row, list) and len(row) % 2 == 0)
        return [np.reshape(row, (-1, 2)) for row in whole if len(row) >= 6]


class _Coco(BaseModel):
    images: list[_Image] = Field(min_length=1)
    categories: list[_Category]
    annotations: list[_Annotation]


def coco_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*.json")) if not file.name.startswith(".")]


def read_coco(file: Path) -> Dataset:
    try:
        coco = _Coco.model_validate_json(file.read_text("utf-8-sig"))
    except ValidationError as error:
        raise invalid(file, describe(error.errors())) from error
    except UnicodeDecodeError as error:
        raise invalid(file, "it is not UTF-8 text") from error

    names = {category.id: category.name for category in coco.categories}
    image_ids = {image.id for image in coco.images}
    if len(image_ids) < len(coco.images):
        raise invalid(file, "two images have the same id")
    by_image = defaultdict(list)
    for number, annotation in enumerate(coco.annotations):
        if annotation.image_id not in image_ids or annotation.category_id not in names:
            raise invalid(file, f"annotations.{number} names an unlisted image or category")
        by_image[annotation.image_id].append(annotation)
    # Exporters add parent categories that no box uses.
    labels = sorted({names[annotation.category_id] for annotation in coco.annotations})

    photos = []
    for image in coco.images:
        found = by_image[image.id]
        xywh = np.array([annotation.bbox for annotation in found]).reshape(-1, 4)
        classes = np.array([labels.index(names[annotation.category_id]) for annotation in found])
        boxes = Boxes.certain(np.c_[xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], classes)
        if (areas(boxes.xyxy) <= 0).any():
            raise invalid(file, f"a box on {image.file_name} has no width or no height")
        crowd = np.array([annotation.iscrowd for annotation in found], bool)
        size = (image.width, image.height) if image.width and image.height else None
        shapes = [annotation.shape for annotation in found if not annotation.iscrowd]
        path = _find_photo(file, image)
        photos.append(LabelledPhoto(path, boxes[~crowd], boxes[crowd], size, shapes))
    return Dataset([Label(name=name) for name in labels], sorted(photos, key=lambda p: p.path))


def _find_photo(file: Path, image: _Image) -> Path:
    # Labelling tools write paths of their own machine, with either kind of slash.
    written = PureWindowsPath(image.file_name)
    for folder in (file.parent, file.parent / "images", file.parent.parent / "images"):
        for path in (folder / written.as_posix(), folder / written.name):
            if path.is_file():
                return path
    raise invalid(file, f"the photo {image.file_name} is missing")

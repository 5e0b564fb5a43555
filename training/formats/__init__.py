"""One reader for each label format, and the choice between them."""

from pathlib import Path

from ..dataset import Dataset, invalid
from .coco import coco_files, read_coco
from .masks import read_masks
from .yolo import find_yolo, read_yolo


def split_folder(path: Path, split: str) -> Path:
    return path / split if (path / split).is_dir() else path


def has_labels(path: Path, split: str) -> bool:
    folder = split_folder(path, split)
    return bool(
        path.is_file()
        or (folder / "masks").is_dir()
        or coco_files(folder)
        or find_yolo(path, split)
    )


def read_dataset(path: Path, split: str) -> Dataset:
    """`path` is a label file or a folder. Of a set with several splits, only `split` is read."""
    if path.is_file() and path.suffix.lower() not in (".yaml", ".yml"):
        return read_coco(path)
    folder = split_folder(path, split)
    if (folder / "masks").is_dir():
        return read_masks(folder)
    if found := find_yolo(path, split):
        return read_yolo(*found)
    if len(files := coco_files(folder)) == 1:
        return read_coco(files[0])
    wanted = "one COCO .json file, YOLO images and labels, or images and masks"
    raise invalid(folder, f"expected {wanted}; found {len(files)} .json files")

"""What the formats that pair each photo with a file of labels have in common."""

from collections.abc import Iterator
from pathlib import Path

from cropscout.photos import is_photo_file

from ..dataset import invalid

NAME_FILES = ("classes.txt", "class_names.txt", "obj.names")


def visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts):
            yield path


def photos_by_stem(folder: Path) -> dict[Path, Path]:
    """By their path within the folder, less the extension."""
    photos: dict[Path, Path] = {}
    for path in filter(is_photo_file, visible_files(folder)):
        if (other := photos.setdefault(path.relative_to(folder).with_suffix(""), path)) != path:
            raise invalid(path, f"it would share its labels with {other.name}")
    if not photos:
        raise invalid(folder, "it holds no photos")
    return photos


def read_lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise invalid(path, "it is not UTF-8 text") from error


def listed_names(*folders: Path) -> list[str] | None:
    """From the first list of class names, one a line, in these folders."""
    lists = (folder / name for folder in folders for name in NAME_FILES)
    file = next(filter(Path.is_file, lists), None)
    return list(filter(None, read_lines(file))) if file else None

"""Files as labelling tools leave them."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from charset_normalizer import from_bytes

from cropscout.photos import is_photo_file

from ..dataset import invalid

# On Chinese Windows, LabelImg writes its list of classes in GBK.
_SAVED_AS = ["utf_8", "utf_16", "gb18030"]


def visible_files(folder: Path) -> Iterator[Path]:
    """In order. Links to folders are followed, but not round in circles."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        inner = (name for name in sorted(folders) if not name.startswith("."))
        folders[:] = [n for n in inner if not here.resolve().is_relative_to((here / n).resolve())]
        yield from (here / name for name in sorted(names) if not name.startswith("."))


def photos_by_stem(folder: Path) -> dict[Path, Path]:
    """By their path within the folder, less the extension."""
    paths = filter(is_photo_file, visible_files(folder))
    if not (photos := {path.relative_to(folder).with_suffix(""): path for path in paths}):
        raise invalid(folder, "it holds no photos")
    return photos


def read_text(path: Path) -> str:
    text = from_bytes(path.read_bytes(), cp_isolation=_SAVED_AS, threshold=1).best()
    if text is None:
        raise invalid(path, "it is not text; save it as UTF-8")
    return str(text)


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines()]


def scratch_folder() -> Path:
    """A new folder that lasts as long as this process."""
    return Path(mkdtemp(dir=_scratch().name))


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="cropscout-")


@cache
def unpacked(path: Path) -> Path:
    """The content of a ZIP archive, as a folder. Any other path stays as it is."""
    if not (path.is_file() and path.suffix.lower() == ".zip"):
        return path
    folder = scratch_folder() / path.name
    folder.mkdir()
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise invalid(path, f"it is not a readable ZIP archive ({error})") from error
    return folder

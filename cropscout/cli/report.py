"""What `analyze --out` writes: an annotated picture for each photo, and one CSV of counts."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from cropscout.gateway.analyses.schemas import Analysis, printable

CSV_FILE = "counts.csv"
PICTURE_ENDING = ".annotated.jpg"


def is_output(path: Path) -> bool:
    """So that an output folder inside the input is not counted on the next run."""
    return path.name.endswith(PICTURE_ENDING) or path.name == CSV_FILE


def as_text(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless a quote comes first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


class Report:
    def __init__(self, folder: Path, photos: Sequence[Path], labels: list[str], rows: Any) -> None:
        self._folder, self._labels, self._rows = folder, labels, rows
        self._pictures = _picture_names(photos)
        rows.writerow(
            ["file", "status", *map(as_text, labels), "taken_at", "time_source", "warnings"]
            + ["error", "picture", "sha256", "pack", "pack_version"]
        )

    def save_picture(self, photo: Path, jpeg: bytes) -> None:
        (self._folder / self._pictures[photo]).write_bytes(jpeg)

    def add(self, path: Path, analysis: Analysis) -> None:
        photo, counts = analysis.photo, analysis.counts or {}
        cells = [
            printable(str(path), limit=None),
            analysis.status,
            *(counts.get(label) for label in self._labels),
            photo.taken_at and photo.taken_at.isoformat(),
            photo.time_source,
            " ".join(warning.code for warning in analysis.warnings),
            analysis.error and analysis.error.message,
            None if analysis.error else self._pictures[path],
            photo.sha256,
            analysis.pack.name,
            analysis.pack.version,
        ]
        self._rows.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)


@contextmanager
def open_report(folder: Path, photos: Sequence[Path], labels: list[str]) -> Iterator[Report]:
    folder.mkdir(parents=True, exist_ok=True)
    # Excel needs the byte-order mark to read UTF-8.
    with (folder / CSV_FILE).open("w", encoding="utf-8-sig", newline="") as file:
        yield Report(folder, photos, labels, csv.writer(file))


def _picture_names(photos: Sequence[Path]) -> dict[Path, str]:
    """Cameras reuse names, so a repeated one gets a number."""
    names: dict[Path, str] = {}
    numbers: dict[str, Iterator[int]] = {}
    for photo in photos:
        stem = printable(photo.stem, limit=50).replace("~", "-")
        number = next(numbers.setdefault(stem.casefold(), count(1)))
        names[photo] = f"{stem}{f'~{number}' if number > 1 else ''}{PICTURE_ENDING}"
    return names

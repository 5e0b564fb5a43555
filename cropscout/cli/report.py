"""What `analyze --out` writes: an annotated picture for each photo, and one CSV of counts."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from cropscout.gateway.analyses.facts import printable
from cropscout.gateway.analyses.results import Result
from cropscout.gateway.analyses.schemas import Analysis
from cropscout.packs.outline import Outline
from cropscout.sheets import ENCODING, as_text

CSV_FILE = "counts.csv"
MAP_PICTURE = "damage-map.png"
PICTURE_ENDING = ".annotated.jpg"


def is_output(path: Path) -> bool:
    """So that an output folder inside the input is not counted on the next run."""
    return path.name.endswith(PICTURE_ENDING) or path.name in (CSV_FILE, MAP_PICTURE)


def headings(outline: Outline) -> list[str]:
    return list(measures(Result(findings=[], counts=None, warnings=[]), outline))


def measures(analysis: Analysis | Result, outline: Outline) -> dict[str, object]:
    """The columns that this kind of pack fills. Each is null where it was not measured."""
    counts, cover, severity = analysis.counts or {}, analysis.cover, analysis.severity
    columns: dict[str, object] = {label: counts.get(label) for label in outline.counted_names}
    if outline.disease:
        columns["diagnosis"] = analysis.diagnosis and analysis.diagnosis.label
        columns["severity_percent"] = severity and round(severity.percent, 2)
        columns["severity_of"] = severity and severity.of
        columns["grade"] = severity and severity.grade
    elif outline.task == "regions":
        columns = {f"{n}_percent": cover and round(100 * cover[n], 2) for n in outline.label_names}
    if outline.aerial:
        columns["markers"] = analysis.location and " ".join(analysis.location.markers)
    return columns


class Report:
    def __init__(self, folder: Path, photos: Sequence[Path], outline: Outline, rows: Any) -> None:
        self._outline, self._rows = outline, rows
        self.pictures = {photo: folder / name for photo, name in _picture_names(photos).items()}
        columns = ["file", "status", *headings(outline), "taken_at", "time_source"]
        columns += ["warnings", "error", "picture", "sha256", "pack", "pack_version"]
        rows.writerow(as_text(columns))

    def add(self, path: Path, analysis: Analysis) -> None:
        photo = analysis.photo
        cells = [
            printable(str(path), limit=None),
            analysis.status,
            *measures(analysis, self._outline).values(),
            photo.taken_at and photo.taken_at.isoformat(),
            photo.time_source,
            " ".join(warning.code for warning in analysis.warnings),
            analysis.error and analysis.error.message,
            None if analysis.error else self.pictures[path].name,
            photo.sha256,
            analysis.pack.name,
            analysis.pack.version,
        ]
        self._rows.writerow(as_text(cells))


@contextmanager
def open_report(folder: Path, photos: Sequence[Path], outline: Outline) -> Iterator[Report]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / CSV_FILE).open("w", encoding=ENCODING, newline="") as file:
        yield Report(folder, photos, outline, csv.writer(file))


def _picture_names(photos: Sequence[Path]) -> dict[Path, str]:
    """Cameras reuse names, so a repeated one gets a number."""
    names: dict[Path, str] = {}
    numbers: dict[str, Iterator[int]] = {}
    for photo in photos:
        stem = printable(photo.stem, limit=50).replace("~", "-")
        number = next(numbers.setdefault(stem.casefold(), count(1)))
        names[photo] = f"{stem}{f'~{number}' if number > 1 else ''}{PICTURE_ENDING}"
    return names

"""CSV as spreadsheets save it and open it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from cropscout.errors import Code, CropScoutError
from cropscout.text import decoded

ENCODING = "utf-8-sig"  # Excel needs the byte-order mark to read UTF-8
MAX_TITLE_ROWS = 10
Columns = Mapping[str, Sequence[str]]  # for each column, the other headings that it goes by


@dataclass(frozen=True)
class Row:
    place: str  # for messages
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def key(self, column: str) -> str:
        """The same for a name however its case, spaces and last full stop were typed."""
        words = unicodedata.normalize("NFKC", self.text(column)).casefold().split()
        return " ".join(words).rstrip(".")

    def number(self, column: str) -> float | None:
        """Null for an empty cell. The decimal mark may be a comma."""
        if not (text := self.text(column)):
            return None
        plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
        try:
            value = float(plain.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.invalid(f"{column} is {text!r}, which is not a number")
        return value

    def whole(self, column: str, top: int) -> int | None:
        value = self.number(column)
        if value is not None and value not in range(top + 1):
            raise self.invalid(f"{column} must be a whole number from 0 to {top}")
        return None if value is None else int(value)

    def invalid(self, cause: str) -> CropScoutError:
        return CropScoutError(Code.DATA_INVALID, f"{self.place}: {cause}")


def read_sheet(name: str, content: bytes, columns: Columns, required: Sequence[str]) -> list[Row]:
    """The rows under the first line that has the required headings. Other columns are ignored."""
    text = io.StringIO(decoded(name, content), newline="").readlines()
    known = {
        _plain(each): column for column, others in columns.items() for each in (column, *others)
    }
    for delimiter in ",;\t":
        lines = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        try:
            for line in islice(lines, MAX_TITLE_ROWS):
                headings = [known.get(_plain(cell), "") for cell in line]
                if set(required) <= set(headings):
                    rows = (_row(f"{name}, line {lines.line_num}", headings, c) for c in lines)
                    return [row for row in rows if any(row.cells.values())]
        except csv.Error as error:
            raise CropScoutError(Code.DATA_INVALID, f"{name}: {error}") from error
    message = f"{name}: found no line with the headings {' and '.join(required)}"
    raise CropScoutError(Code.DATA_INVALID, message)


def as_text(cells: Iterable[object]) -> list[object]:
    """Unless a quote comes first, spreadsheets run =1+1 as a formula, and make 7 of 007."""
    return [f"'{c}" if isinstance(c, str) and _would_change(c) else c for c in cells]


def _would_change(text: str) -> bool:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return f"{float(text):.15g}" != text  # they keep 15 digits
    return bool(re.match(r"\s*[-=+@]", text))


def write_sheet(rows: Iterable[Iterable[object]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(as_text, rows))
    return buffer.getvalue().encode(ENCODING)


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading).casefold()


def _row(place: str, headings: list[str], cells: list[str]) -> Row:
    row = Row(place, {})
    if any(cell.strip() for cell in cells[len(headings) :]):
        raise row.invalid("it has more cells than there are headings")
    for heading, cell in zip(headings, cells, strict=False):
        if heading and row.cells.setdefault(heading, cell.strip()) != cell.strip():
            raise row.invalid(f"two columns give {heading}, and they differ")
    return row

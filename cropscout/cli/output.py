"""Results go to standard output, progress and errors to standard error."""

import sys
from collections.abc import Sequence
from typing import Annotated

from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from typer import Option

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object.")]

# Markup is off, since a file may be named "[red]".
out = Console(
    markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 999
)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def progress_bar(unless_printing: bool = False) -> Progress:
    """Shown on a terminal only. Lines printed to that terminal meanwhile would tear it."""
    hidden = not err.is_terminal or (unless_printing and out.is_terminal)
    return Progress(console=err, transient=True, redirect_stdout=False, disable=hidden)


def table(*headers: str) -> Table:
    """Long text folds, where rich would cut it short."""
    return Table(*(Column(header, overflow="fold") for header in headers), box=None)


def cell(value: object) -> str:
    return "-" if value is None else str(value)


def print_rows(rows: Sequence[Sequence[object]]) -> None:
    """The first row is the headings."""
    grid = table(*map(str, rows[0]))
    for row in rows[1:]:
        grid.add_row(*map(cell, row))
    out.print(grid)

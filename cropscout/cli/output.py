"""Results go to standard output, progress and errors to standard error."""

from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

# Markup is off, since a file may be named "[red]".
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def progress_bar() -> Progress:
    return Progress(console=err, transient=True, redirect_stdout=False, disable=not err.is_terminal)


def table(*headers: str) -> Table:
    """Long text folds, where rich would cut it short."""
    return Table(*(Column(header, overflow="fold") for header in headers), box=None)

"""What a user asks of one training run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.random import Generator
from pydantic import BaseModel, Field
from rich.progress import Progress

from cropscout.packs.outline import NAME_PATTERN, VERSION_PATTERN, Outline
from cropscout.packs.pack import Pack

from .clock import Clock
from .dataset import Dataset, LabelledPhoto


class Plan(BaseModel, frozen=True):
    name: str = Field(pattern=NAME_PATTERN)
    version: str = Field(pattern=VERSION_PATTERN)
    recipe: str
    minutes: float = Field(gt=0, allow_inf_nan=False)
    steps: int | None = Field(default=None, gt=0)  # in place of the minutes
    seed: int = Field(ge=0)
    any_board: bool
    backbone: str | None = None  # a timm name; by default the recipe's own
    without: list[str] = []  # the recipe's additions that are switched off
    origin: str | None = None  # as the user named it
    unlike: list[Path] = []  # photos of other things


@dataclass(frozen=True)
class Job:
    """All that a recipe works from."""

    plan: Plan
    outline: Outline  # of the new pack
    parent: Pack | None  # whose weights it starts from
    data: Dataset
    work: Path  # for checkpoints
    progress: Progress
    rng: Generator
    clock: Clock
    device: str  # "cuda" or "cpu"
    held_back: Sequence[LabelledPhoto] = ()  # to choose by, never to learn from

    @property
    def decoded(self) -> Path:
        """The folder for photos' pixels, which lasts as long as the run."""
        return self.work / "decoded"

    def say(self, line: str) -> None:
        self.progress.console.print(line)


def name_from(folder: Path) -> str:
    """A folder called My_Traps gives my-traps."""
    return "-".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))[:63] or "pack"

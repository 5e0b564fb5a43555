"""What a user asks of one training run."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from cropscout.packs.manifest import NAME_PATTERN, VERSION_PATTERN


class Plan(BaseModel, frozen=True):
    name: str = Field(pattern=NAME_PATTERN)
    version: str = Field(pattern=VERSION_PATTERN)
    recipe: Literal["compact"]
    minutes: float = Field(gt=0, allow_inf_nan=False)
    seed: int = Field(ge=0)
    any_board: bool


def name_from(folder: Path) -> str:
    """A folder called My_Traps gives my-traps."""
    return "-".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))[:63] or "pack"

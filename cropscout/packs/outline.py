"""What a manifest says apart from its models. A template says only this."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from cropscout.arrays import Floats
from cropscout.errors import Code, CropScoutError

NAME_PATTERN = r"^[a-z0-9][a-z0-9-]{0,62}$"
VERSION_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,31}$"
MAX_REGION_LABELS = 32
HEALTHY, UNSURE = "healthy", "unsure"

Text = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]*$")]
Task = Literal["boxes", "regions"]
Role = Literal["background", "host", "damage"]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Named(Table):
    name: Text
    english: Text | None = None
    chinese: Text | None = None
    latin: Text | None = None
    eppo: Text | None = None
    colour: str | None = Field(None, pattern=r"^#[0-9a-f]{6}$")


class Development(Table):
    base_c: float = Field(ge=-10, le=40)
    degree_days: float = Field(gt=0, le=5000)


class Label(Named):
    eggs: list[Development] = Field([], max_length=8)
    role: Role | None = None
    kinds: list[Named] = Field([], max_length=8)


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def find_label(labels: Sequence[Label], name: str) -> Label | None:
    """By any of its names or its code, whatever the case, spaces and dashes."""
    for field in ("name", "latin", "english", "chinese", "eppo"):
        for label in labels:
            if plain_name(getattr(label, field) or "") == plain_name(name) != "":
                return label
    return None


class Scale(Table):
    name: Text
    edges: list[float] = Field(min_length=1, max_length=20)
    names: list[Named] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.edges != sorted(set(self.edges)) or not 0 <= self.edges[0] <= self.edges[-1] < 100:
            raise ValueError("edges must rise, from 0 to under 100")
        if self.names and len(self.names) != len(self.edges) + 1:
            raise ValueError("there must be one more name than edges")
        return self

    def class_of(self, value: float) -> int:
        """Each edge is the top of a class, and the first class is 0."""
        return sum(round(value, 9) > edge for edge in self.edges)


class SeverityScale(Scale):
    of: Literal["leaf", "frame"]


def sigmoid(z: Floats, a: float, b: float, c: float) -> Floats:
    return np.asarray(a * (1 + np.tanh(b * (z - c) / 2)) / 2)  # this form cannot overflow


class Curve(Table):
    """level = a / (1 + exp(-b (z - c))), where z = (measure - mean) / deviation."""

    measure: Literal["area", "count"]
    unit: Literal["photo", "survey"]
    mean: float
    deviation: float = Field(gt=0)
    a: float = Field(gt=0)
    b: float = Field(gt=0)
    c: float
    top_level: int = Field(ge=1, le=20)

    def at(self, measures: Floats) -> Floats:
        """Levels before rounding. No lesion at all is level 0, wherever the curve starts."""
        levels = sigmoid((measures - self.mean) / self.deviation, self.a, self.b, self.c)
        return np.asarray(np.minimum(levels, self.top_level) * (measures > 0))


class Disease(Table):
    scale: SeverityScale | None = None
    min_hills: int = Field(10, ge=1, le=1000)
    levels: Scale | None = None
    curve: Curve | None = None


class Aerial(Table):
    treat_above_percent: float = Field(ge=0, lt=100)


class Outline(Table):
    format: Literal[1]
    name: str = Field(pattern=NAME_PATTERN)
    version: str = Field(pattern=VERSION_PATTERN)
    description: Text
    task: Task
    labels: list[Label] = Field(min_length=1)
    equalise: bool = False
    disease: Disease | None = None
    aerial: Aerial | None = None

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        names = self.label_names + self.kind_names
        if len(set(names)) < len(names):
            raise ValueError("two labels have the same name")
        if self.task == "regions" and not 2 <= len(self.labels) <= len(names) <= MAX_REGION_LABELS:
            raise ValueError(f"regions need from 2 to {MAX_REGION_LABELS} labels and kinds")
        if self.task == "boxes" and (self.kind_names or self.aerial or self.equalise):
            raise ValueError("kinds, equalise and [aerial] need the task 'regions'")
        if sum(bool(label.kinds) for label in self.labels) > 1:
            raise ValueError("only one label may have kinds")
        if (self.disease or self.aerial) and not self.names_of("damage"):
            raise ValueError("[disease] and [aerial] need a label with the role 'damage'")
        if self.disease and self.aerial:
            raise ValueError("a pack has [disease] or [aerial], not both")
        if self.disease and {HEALTHY, UNSURE} & {*self.names_of("damage"), *self.kind_names}:
            raise ValueError(f"damage cannot be named {HEALTHY} or {UNSURE}")
        return self

    @property
    def label_names(self) -> list[str]:
        return [label.name for label in self.labels]

    @property
    def kind_names(self) -> list[str]:
        return [kind.name for label in self.labels for kind in label.kinds]

    @property
    def counted_labels(self) -> list[Label]:
        """Those that findings can have."""
        return [label for label in self.labels if label.role != "background"]

    @property
    def counted_names(self) -> list[str]:
        return [label.name for label in self.counted_labels]

    @property
    def counts_insects(self) -> bool:
        return self.task == "boxes" and not self.disease

    def names_of(self, role: Role) -> list[str]:
        return [label.name for label in self.labels if label.role == role]

    def require_disease(self) -> Disease:
        if self.disease is None:
            raise CropScoutError(Code.INVALID_REQUEST, f"{self.name} does not grade disease")
        return self.disease

    def require_aerial(self) -> Aerial:
        if self.aerial is None:
            raise CropScoutError(Code.INVALID_REQUEST, f"{self.name} does not map from the air")
        return self.aerial

    def require_insects(self) -> None:
        if not self.counts_insects:
            raise CropScoutError(Code.INVALID_REQUEST, f"{self.name} does not count insects")

    def next_version(self, letter: str) -> str:
        """With the letter c, version 1 becomes 1-c1, and that 1-c2."""
        earlier = re.fullmatch(rf"(.+)-{letter}(\d+)", self.version)
        stem, number = (earlier[1], int(earlier[2])) if earlier else (self.version[:26], 0)
        return f"{stem}-{letter}{number + 1}"

"""The schema of pack.toml. docs/packs.md explains each field."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

NAME_PATTERN = r"^[a-z0-9][a-z0-9-]{0,62}$"
VERSION_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,31}$"
LOWEST_SCORE = 0.01

Score = Annotated[float, Field(ge=LOWEST_SCORE, le=1)]
Text = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]*$")]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Label(_Table):
    name: Text
    english: Text | None = None
    chinese: Text | None = None
    latin: Text | None = None
    eppo: Text | None = None


class Stage(_Table):
    file: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}\.onnx$")
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    threshold: Score


class DetectorStage(Stage):
    working_pixels: int = Field(ge=64**2, le=64 * 10**6)
    suppression: Literal["diou-nms"]
    max_overlap: float = Field(gt=0, lt=1)


class ClassifierStage(Stage):
    crop_px: int = Field(ge=16, le=512)
    min_side_px: float = Field(ge=1, le=1024)
    sure_score: Score
    weight: float = Field(gt=0, lt=1)

    def combine(self, detector_score: float, not_debris: float) -> float:
        return float(detector_score ** (1 - self.weight) * not_debris**self.weight)


class Manifest(_Table):
    format: Literal[1]
    name: str = Field(pattern=NAME_PATTERN)
    version: str = Field(pattern=VERSION_PATTERN)
    description: Text
    labels: list[Label] = Field(min_length=1)
    detector: DetectorStage
    classifier: ClassifierStage | None = None

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if len(set(self.label_names)) < len(self.labels):
            raise ValueError("two labels have the same name")
        return self

    @property
    def label_names(self) -> list[str]:
        return [label.name for label in self.labels]

    @property
    def stages(self) -> dict[str, Stage]:
        second = {"classifier": self.classifier} if self.classifier else {}
        return {"detector": self.detector, **second}

    @property
    def threshold(self) -> float:
        """The score that a finding needs after the last stage."""
        return (self.classifier or self.detector).threshold

    @property
    def candidate_floor(self) -> float:
        """Below this first-stage score, no verdict could lift a box to the threshold."""
        weight = self.classifier.weight if self.classifier else 0
        return max(LOWEST_SCORE, float(self.threshold ** (1 / (1 - weight))))

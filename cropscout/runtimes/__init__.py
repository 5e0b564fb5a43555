"""The model runtime: OpenVINO in this process, or a Triton server."""

from typing import Protocol

from cropscout.arrays import Floats, Pixels
from cropscout.packs.pack import Model
from cropscout.settings import Settings

# The tensor contracts. Each stage's outputs, with their shapes after the batch axis (-1: any).
INPUT = "pixels"
OUTPUTS = {
    "detector": {"boxes": [-1, 4], "scores": [-1, -1]},
    "segmenter": {"scores": [-1, -1, -1]},
    "classifier": {"scores": [-1]},
    "species": {"scores": [-1]},
    "subject": {"scores": [1]},
}
MAX_BATCH = {"detector": 4, "segmenter": 4, "classifier": 256, "species": 16, "subject": 16}


class Runtime(Protocol):
    def run(self, model: Model, pixels: Pixels) -> list[Floats]:
        """A batch of at most MAX_BATCH pictures in; the stage's OUTPUTS out, in their order."""

    def check(self) -> None:
        """Raises if models cannot be run now."""


def open_runtime(settings: Settings) -> Runtime:
    if settings.triton_url:
        from .triton import TritonRuntime

        token = settings.service_token
        return TritonRuntime(settings.triton_url, token.get_secret_value() if token else None)
    from .in_process import InProcessRuntime

    return InProcessRuntime()

"""Run models in this process, with OpenVINO."""

import queue
import threading
from functools import lru_cache

import numpy as np
import openvino

from cropscout.arrays import Floats, Pixels
from cropscout.packs.pack import Model, invalid

from . import OUTPUTS

# A model compiled for one exact shape runs markedly faster, and a camera repeats its shape.
FIXED_BATCH = {"detector": 1, "classifier": 32}


class InProcessRuntime:
    def __init__(self, streams: int) -> None:
        self._core = openvino.Core()
        self._streams = streams
        self._compiling = threading.Lock()
        # Each entry keeps its activations' memory, so only a few stay.
        self._compile_once = lru_cache(maxsize=5)(self._compile)

    def run(self, model: Model, pixels: Pixels) -> list[Floats]:
        step = FIXED_BATCH[model.stage]
        spare = -len(pixels) % step
        padded = (
            np.concatenate([pixels, np.zeros((spare, *pixels.shape[1:]), np.uint8)])
            if spare
            else pixels
        )
        parts = [self._infer(model, padded[at : at + step]) for at in range(0, len(padded), step)]
        return [np.concatenate(output)[: len(pixels)] for output in zip(*parts, strict=True)]

    def check(self) -> None:
        """It depends on nothing outside the process."""

    def _infer(self, model: Model, pixels: Pixels) -> list[Floats]:
        try:
            with self._compiling:
                compiled, idle = self._compile_once(model, pixels.shape)
            try:
                request = idle.get_nowait()
            except queue.Empty:
                request = compiled.create_infer_request()
            outputs = request.infer([pixels], share_inputs=True)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise invalid(f"its {model.stage} does not run ({cause})") from error
        idle.put(request)
        return [outputs[name] for name in OUTPUTS[model.stage]]

    def _compile(
        self, model: Model, shape: tuple[int, ...]
    ) -> tuple[openvino.CompiledModel, "queue.SimpleQueue[openvino.InferRequest]"]:
        graph = self._core.read_model(model.onnx)
        graph.reshape(list(shape))
        options = {
            # One thread for each photo beats all threads on one photo.
            "NUM_STREAMS": self._streams,
            "INFERENCE_NUM_THREADS": self._streams,
            "ENABLE_CPU_PINNING": False,
            # The default on recent processors is 16 bits, which would misplace boxes by pixels.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        return self._core.compile_model(graph, "CPU", options), queue.SimpleQueue()

"""Run models in this process, with OpenVINO."""

import queue
import threading
from functools import lru_cache
from typing import Any

import numpy as np
import openvino

from cropscout.arrays import Floats, Pixels
from cropscout.packs.pack import Model, invalid

from . import OUTPUTS

FIXED_BATCH = {"detector": 1, "classifier": 32}


class InProcessRuntime:
    def __init__(self) -> None:
        self._core, self._warming_up = openvino.Core(), threading.Lock()
        # For each model and shape, the compiled copies that no thread is using. Each keeps its
        # activations' memory, so only the latest few kinds stay.
        self._idle = lru_cache(maxsize=8)(lambda model, shape: queue.SimpleQueue[Any]())

    def run(self, model: Model, pixels: Pixels) -> list[Floats]:
        step = FIXED_BATCH[model.stage]
        count = len(pixels)
        if spare := -count % step:
            pixels = np.concatenate([pixels, np.zeros((spare, *pixels.shape[1:]), np.uint8)])
        parts = [self._infer(model, pixels[at : at + step]) for at in range(0, count, step)]
        return [np.concatenate(output)[:count] for output in zip(*parts, strict=True)]

    def check(self) -> None:
        """It depends on nothing outside the process."""

    def _infer(self, model: Model, pixels: Pixels) -> list[Floats]:
        shape = _compiled_shape(pixels.shape)
        idle = self._idle(model, shape)
        try:
            try:
                request = idle.get_nowait()
            except queue.Empty:
                # OpenVINO's bindings deadlock if two threads make the first inference at once.
                with self._warming_up:
                    request = self._compile(model, shape)
                    request.infer([pixels], share_inputs=True)
            outputs = request.infer([pixels], share_inputs=True)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise invalid(f"its {model.stage} does not run ({cause})") from error
        idle.put(request)
        return [outputs[name] for name in OUTPUTS[model.stage]]

    def _compile(self, model: Model, shape: tuple[int, ...]) -> openvino.InferRequest:
        graph = self._core.read_model(model.onnx)
        graph.reshape(list(shape))
        options = {
            # It then runs on the caller's thread, where the pixels are still in the cache. One
            # thread for each photo beats all threads on one photo.
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,
            # The default on recent processors is 16 bits, which would misplace boxes by pixels.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        return self._core.compile_model(graph, "CPU", options).create_infer_request()


def _compiled_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """An exact shape runs a fifth faster, but compiling it costs as much as ten frames.

    So crops and the 4:3 of most cameras get one, and other frames share a model of any size. The
    two round differently, so the choice must rest on the shape alone, or a photo's result would
    depend on the photos before it.
    """
    batch, height, width, channels = shape
    is_common = batch > 1 or 3 * max(height, width) == 4 * min(height, width)
    return shape if is_common else (batch, -1, -1, channels)

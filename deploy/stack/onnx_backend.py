"""Triton's wheel has only the Python backend, so this stands in for its `onnxruntime` one.

It runs inside Triton, on the very model repository that production uses.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        self._input = config["input"][0]["name"]
        self._outputs = [output["name"] for output in config["output"]]
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = Path(arguments["model_repository"], arguments["model_version"], "model.onnx")
        self._session = onnxruntime.InferenceSession(model, options)

    def execute(self, requests: list[Any]) -> list[Any]:
        batches = [backend.get_input_tensor_by_name(r, self._input).as_numpy() for r in requests]
        outputs = self._session.run(self._outputs, {self._input: np.concatenate(batches)})
        cuts = np.cumsum([len(batch) for batch in batches])[:-1]
        return [
            backend.InferenceResponse(list(map(backend.Tensor, self._outputs, parts)))
            for parts in zip(*(np.split(output, cuts) for output in outputs), strict=True)
        ]

"""From a trained network to ONNX, in float and in int8."""

import logging
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_static
from torch import nn

from cropscout.arrays import Pixels
from cropscout.runtimes import INPUT, OUTPUTS


def to_onnx(network: nn.Module, stage: str, example: Pixels) -> bytes:
    """The batch axis is free, and so is a detector's frame size."""
    free = {0: "batch", 1: "height", 2: "width"} if stage == "detector" else {0: "batch"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.from_numpy(example),),
            input_names=[INPUT],
            output_names=list(OUTPUTS[stage]),
            dynamic_shapes=(free,),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes the source path of each operation, which has no place in a pack.
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())


def to_int8(float_onnx: bytes, calibration: Iterable[Pixels]) -> bytes:
    """The last convolution and the box arithmetic after it stay in float: 256 steps are too few."""
    model = onnx.load_from_string(float_onnx)
    convolutions = [node.name for node in model.graph.node if node.op_type == "Conv"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        logging.disable(logging.WARNING)  # its advice is for graphs that were not yet optimised
        try:
            quantize_static(
                model,
                path,
                _Batches(calibration),
                nodes_to_exclude=[convolutions[-1]],
                per_channel=True,
                activation_type=QuantType.QUInt8,
                # Processors without VNNI overflow on full 8-bit weights.
                reduce_range=True,
                op_types_to_quantize=["Conv"],
                extra_options={
                    "CalibMovingAverage": True,
                    "CalibMovingAverageConstant": 0.05,
                    # OpenVINO skips a rounding just before a sum, and ONNX Runtime does not.
                    # With none there, the two give the same counts.
                    "OpTypesToExcludeOutputQuantization": ["Conv"],
                },
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()


class _Batches:
    def __init__(self, batches: Iterable[Pixels]) -> None:
        # Over exactly 0 to 255 the input's quantiser does nothing, so OpenVINO drops it and then
        # runs the first convolution in float, which costs a third more time.
        self._feeds = ({INPUT: batch.clip(max=254)} for batch in batches)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._feeds, None)

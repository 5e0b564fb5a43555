"""How each study's network is built and taught."""

from dataclasses import replace

import numpy as np
from torch import nn

from cropscout.arrays import Floats
from cropscout.boxes import Suppression

from ..loop import Pace
from .backbones import Design
from .fcos import Fcos
from .rcnn import Rcnn
from .retinanet import RetinaNet
from .targets import BoxNetwork
from .views import Augmentation, brightness, contrast, mean_filter, noise, sharpness
from .yolo import Yolo, cluster_shapes

_ZHANG = Augmentation(mirror=True, right_angles=True, effects=(mean_filter, noise))
_HAN = Augmentation(mirror=True, effects=(brightness, noise))
_AUGMENTATIONS = {
    "yolov3-dropblock": _ZHANG,
    "dbtnet": _ZHANG,
    "cascade-rcnn": _HAN,
    "retinanet": _HAN,
    "fcos-cbam": Augmentation(True, True, right_angles=True, effects=(brightness,)),
    "faster-rcnn-rs": Augmentation(
        True, True, turn_degrees=30, effects=(brightness, sharpness, contrast)
    ),
    "fcn8s": Augmentation(True, True, right_angles=True),
}
# The batch and the optimiser, where the study gives them.
_SGD = {
    "fcos-cbam": (16, Pace(0.01, optimiser="sgd", schedule="steps")),
    # This loss is a sum over pixels, so its gradient is as large as the rate is small.
    "fcn8s": (20, Pace(1e-5, optimiser="sgd", max_norm=2e4)),
}
_ADAMW = 8, Pace(1e-3, trunk_share=0.5)
_CLASSIFYING = Pace(4e-3, trunk_share=0.15)  # nearly all that is new is one linear layer
PUBLISHED_FINEST_PX = 32
SMALL_PARAMETERS, EXPORT_S_PER_PARAMETER = 5e6, 0.6e-6


def augmentation_of(design: Design) -> Augmentation:
    return _AUGMENTATIONS[design.recipe] if design.has("augmentation") else Augmentation()


def batch_and_pace(design: Design, time_share: float = 1) -> tuple[int, Pace]:
    batch, pace = _SGD[design.recipe] if design.has("sgd") else _ADAMW
    pace = _CLASSIFYING if design.recipe == "dbtnet" else pace
    trunk_share = pace.trunk_share if design.has("pretraining") else 1
    return batch, replace(pace, trunk_share=trunk_share, time_share=time_share)


def export_seconds(network: nn.Module) -> float:
    """What a large backbone adds to the recipe's own time for export and scoring."""
    count = sum(parameter.numel() for parameter in network.parameters())
    return max(0, count - SMALL_PARAMETERS) * EXPORT_S_PER_PARAMETER


def suppression_of(design: Design) -> tuple[Suppression, float]:
    """The method, and the overlap above which it acts."""
    if design.has("soft-nms"):
        return "soft-nms", 0.3
    return ("diou-nms", 0.35) if design.has("diou-nms") else ("nms", 0.4)


def build_detector(design: Design, class_count: int, sides_px: Floats) -> BoxNetwork:
    """Its anchors suit the (n, 2) sides of the boxes that it will learn from."""
    small_px = np.quantile(np.sqrt(sides_px.prod(axis=1)), 0.1)
    finest_px = float(np.clip(small_px, 12, PUBLISHED_FINEST_PX))
    match design.recipe:
        case "yolov3-dropblock":
            return Yolo(design, class_count, cluster_shapes(sides_px))
        case "retinanet":
            return RetinaNet(design, class_count, finest_px)
        case "fcos-cbam":
            return Fcos(design, class_count)
    return Rcnn(design, class_count, finest_px, heads=3 if design.recipe == "cascade-rcnn" else 1)

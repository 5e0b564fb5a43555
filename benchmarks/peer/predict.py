"""Print one JSON line a photo from the peer: predict.py SETUP MODEL SIDE_PX SCORE PHOTO..."""

import json
import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

MAX_DETECTIONS = 3000
# A photo's path to rows of x0, y0, x1, y1, score and class, and to each row's outline if any.
Predictor = Callable[[str], tuple[np.ndarray, list[np.ndarray]]]


def whole_frame(model_path: str, side_px: int, min_score: float) -> Predictor:
    from ultralytics import YOLO

    model = YOLO(model_path, task="segment" if "-seg" in model_path else "detect")
    options = {"imgsz": side_px, "conf": min_score, "iou": 0.45, "max_det": MAX_DETECTIONS}

    def predict(photo: str) -> tuple[np.ndarray, list[np.ndarray]]:
        result = model(photo, verbose=False, **options)[0]
        return result.boxes.data.numpy(), result.masks.xy if result.masks else []

    return predict


def on_one_core(model_path: str, side_px: int, min_score: float) -> Predictor:
    """OpenVINO int8 on one thread, compiled for each frame shape, which beats a dynamic model."""
    import cv2
    import openvino
    import torch
    from ultralytics.nn.backends.openvino import OpenVINOBackend

    @cache
    def compiled(shape: tuple[int, ...]) -> openvino.CompiledModel:
        core = openvino.Core()
        graph = core.read_model(next(Path(model_path).glob("*.xml")))
        graph.reshape(list(shape))
        return core.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": 1})

    OpenVINOBackend.forward = lambda _, im: list(compiled(im.shape)(im.numpy()).values())
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    return whole_frame(model_path, side_px, min_score)


def sliced(model_path: str, side_px: int, min_score: float) -> Predictor:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path, confidence_threshold=min_score, device="cpu", image_size=640
    )
    logging.getLogger("sahi").setLevel(logging.ERROR)
    slices = {"slice_height": 853, "slice_width": 853, "perform_standard_pred": False}

    def predict(photo: str) -> tuple[np.ndarray, list[np.ndarray]]:
        found = get_sliced_prediction(Image.open(photo), model, verbose=0, **slices)
        rows = [[*p.bbox.to_xyxy(), p.score.value, 0] for p in found.object_prediction_list]
        return np.array(rows), []

    return predict


if __name__ == "__main__":
    setup, model_path, side, score, *photos = sys.argv[1:]
    setups = {"pytorch": whole_frame, "openvino": on_one_core, "sahi": sliced}
    predict = setups[setup](model_path, int(side), float(score))
    for photo in photos:
        rows, outlines = predict(photo)
        answer = {"rows": rows.tolist(), "outlines": [xy.astype(int).tolist() for xy in outlines]}
        print(json.dumps({"name": Path(photo).name} | answer), flush=True)

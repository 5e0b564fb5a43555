"""Print one JSON line a photo from the peer: predict.py SETUP MODEL SCORE PHOTO..."""

import json
import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

LONG_SIDE_PX = 1536
MAX_DETECTIONS = 3000
Predictor = Callable[[str], np.ndarray]  # a photo's path to rows of x0, y0, x1, y1, score


def whole_frame(model_path: str, min_score: float, **options: object) -> Predictor:
    from ultralytics import YOLO

    model = YOLO(model_path, task="detect")
    options |= {"imgsz": LONG_SIDE_PX, "conf": min_score, "iou": 0.45, "max_det": MAX_DETECTIONS}
    return lambda photo: model(photo, verbose=False, **options)[0].boxes.data[:, :5].numpy()


def on_one_core(model_path: str, min_score: float) -> Predictor:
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
    return whole_frame(model_path, min_score)


def sliced(model_path: str, min_score: float) -> Predictor:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path, confidence_threshold=min_score, device="cpu", image_size=640
    )
    logging.getLogger("sahi").setLevel(logging.ERROR)
    slices = {"slice_height": 853, "slice_width": 853, "perform_standard_pred": False}

    def predict(photo: str) -> np.ndarray:
        result = get_sliced_prediction(Image.open(photo), model, verbose=0, **slices)
        return np.array([[*p.bbox.to_xyxy(), p.score.value] for p in result.object_prediction_list])

    return predict


if __name__ == "__main__":
    setup, model_path, score, *photos = sys.argv[1:]
    setups = {"pytorch": whole_frame, "openvino": on_one_core, "sahi": sliced}
    predict = setups[setup](model_path, float(score))
    for photo in photos:
        print(json.dumps({"name": Path(photo).name, "rows": predict(photo).tolist()}), flush=True)

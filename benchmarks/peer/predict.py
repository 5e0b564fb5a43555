"""Print one JSON line a photo from the peer: predict.py SETUP MODEL SIDE_PX SCORE PHOTO..."""

import json
import logging
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

MAX_DETECTIONS = 3000
# BGR pixels to "rows" of x0, y0, x1, y1, score and class, and each row's outline if it has one.
Predictor = Callable[[np.ndarray], dict[str, object]]


def whole_frame(model_path: str, side_px: int, min_score: float) -> Predictor:
    from ultralytics import YOLO

    model = YOLO(model_path, task="segment" if "-seg" in model_path else "detect")
    options = {"imgsz": side_px, "conf": min_score, "iou": 0.45, "max_det": MAX_DETECTIONS}

    def predict(pixels: np.ndarray) -> dict[str, object]:
        result = model(pixels, verbose=False, **options)[0]
        outlines = [xy.astype(int).tolist() for xy in result.masks.xy] if result.masks else []
        return {"rows": result.boxes.data.tolist(), "outlines": outlines}

    return predict


def on_one_core(model_path: str, side_px: int, min_score: float) -> Predictor:
    """OpenVINO int8 on one thread, compiled for each frame shape, which beats a dynamic model."""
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


def reading_markers(model_path: str, side_px: int, min_score: float) -> Predictor:
    """With rapidocr at sizes that are four times as fast as its defaults, and read turned text."""
    from rapidocr import EngineType, RapidOCR

    settings = {f"{part}.engine_type": EngineType.OPENVINO for part in ("Det", "Cls", "Rec")}
    settings |= {"Global.max_side_len": 960, "Det.limit_side_len": 320, "Global.log_level": "error"}
    settings |= {f"EngineConfig.openvino.{n}": 1 for n in ("inference_num_threads", "num_streams")}
    segment, read = on_one_core(model_path, side_px, min_score), RapidOCR(params=settings)
    return lambda pixels: segment(pixels) | {"markers": read(pixels).txts}


def sliced(model_path: str, side_px: int, min_score: float) -> Predictor:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path, confidence_threshold=min_score, device="cpu", image_size=640
    )
    logging.getLogger("sahi").setLevel(logging.ERROR)
    slices = {"slice_height": 853, "slice_width": 853, "perform_standard_pred": False}

    def predict(pixels: np.ndarray) -> dict[str, object]:
        found = get_sliced_prediction(
            cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), model, verbose=0, **slices
        )
        rows = [[*p.bbox.to_xyxy(), p.score.value, 0] for p in found.object_prediction_list]
        return {"rows": np.array(rows).tolist(), "outlines": []}

    return predict


def predictor(setup: str, model_path: str, side_px: str, min_score: str) -> Predictor:
    setups = {"pytorch": whole_frame, "sahi": sliced}
    setups |= {"openvino": on_one_core, "openvino+ocr": reading_markers}
    return setups[setup](model_path, int(side_px), float(min_score))


if __name__ == "__main__":
    predict = predictor(*sys.argv[1:5])
    for photo in sys.argv[5:]:
        print(json.dumps({"name": Path(photo).name} | predict(cv2.imread(photo))), flush=True)

"""Train one Ultralytics model from random weights: train.py JOB MODEL DATA OUT MINUTES [--race]

It learns on one core and is exported. In a race it has every core, and no export or validation.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.utils import USER_CONFIG_DIR

CARD_SIDE_PX = 1536
TILE_PX = 256
LEAF_SIDE_PX = 640
SOY = ["soy_plant", "caruru_weed", "grassy_weed"]
Examples = Iterator[tuple[int, np.ndarray, list[np.ndarray]]]  # photo number, pixels, label rows


def card_tiles(cards: Path) -> Examples:
    """On a CPU, small tiles at the inference scale teach far more per minute than whole frames."""
    coco = json.loads((cards / "_annotations.coco.json").read_text())
    rng = np.random.default_rng(0)
    for number, image in enumerate(coco["images"]):
        scale = CARD_SIDE_PX / max(image["width"], image["height"])
        pixels = cv2.resize(cv2.imread(str(cards / image["file_name"])), None, fx=scale, fy=scale)
        xywh = np.array([a["bbox"] for a in coco["annotations"] if a["image_id"] == image["id"]])
        low, high = xywh[:, :2] * scale, (xywh[:, :2] + xywh[:, 2:]) * scale
        for y in range(0, pixels.shape[0] - TILE_PX + 1, TILE_PX - 32):
            for x in range(0, pixels.shape[1] - TILE_PX + 1, TILE_PX - 32):
                a, b = (np.clip((edge - (x, y)) / TILE_PX, 0, 1) for edge in (low, high))
                shown = (b - a).prod(1) * TILE_PX**2 > 0.4 * (high - low).prod(1)
                if shown.any() or rng.random() < 0.15:
                    rows = np.c_[np.zeros(len(a)), (a + b) / 2, b - a][shown]
                    yield number, pixels[y : y + TILE_PX, x : x + TILE_PX], list(rows)


def rice_photos(leaves: Path) -> Examples:
    for number, path in enumerate(sorted((leaves / "images").iterdir())):
        rows = np.loadtxt(leaves / "labels" / f"{path.stem}.txt", ndmin=2)
        yield number, cv2.imread(str(path)), list(rows)


def coffee_outlines(leaves: Path) -> Examples:
    for number, path in enumerate(sorted((leaves / "images").iterdir())):
        mask = cv2.imread(str(leaves / "masks" / f"{path.stem}.png"))
        rows = [
            np.r_[label, (outline[:, 0] / mask.shape[1::-1]).ravel()]
            for label, plane in enumerate((mask.max(axis=2), mask[..., 2].copy()))
            for outline in cv2.findContours(plane, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            if len(outline) > 2
        ]
        yield number, cv2.imread(str(path)), rows


def soy_outlines(plots: Path) -> Examples:
    coco = json.loads((plots / "_annotations.coco.json").read_text())
    labels = {each["id"]: each["name"] for each in coco["categories"]}
    for number, image in enumerate(coco["images"]):
        size = image["width"], image["height"]
        rows = [
            np.r_[SOY.index(labels[a["category_id"]]), (np.reshape(ring, (-1, 2)) / size).ravel()]
            for a in coco["annotations"]
            if a["image_id"] == image["id"]
            for ring in a["segmentation"]
        ]
        yield number, cv2.imread(str(plots / image["file_name"])), rows


JOBS = {
    "cards": (card_tiles, ["insect"], {"imgsz": TILE_PX, "batch": 16, "nbs": 16}),
    "rice": (
        rice_photos,
        ["brown_spot", "leaf_blast", "bacterial_blight"],
        {"imgsz": LEAF_SIDE_PX, "batch": 4, "nbs": 4},
    ),
    "coffee": (
        coffee_outlines,
        ["leaf", "lesion"],
        {"imgsz": LEAF_SIDE_PX, "batch": 4, "nbs": 4, "rect": True},
    ),
    "soy": (soy_outlines, SOY, {"imgsz": LEAF_SIDE_PX, "batch": 4, "nbs": 4, "rect": True}),
}


def write_yolo(examples: Examples, names: list[str], out: Path) -> Path:
    for serial, (number, pixels, rows) in enumerate(examples):
        split = "val" if number % 40 == 0 else "train"
        for kind in ("images", "labels"):
            (out / kind / split).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(out / "images" / split / f"{serial}.jpg"), pixels)
        lines = (" ".join(f"{value:g}" for value in row) for row in rows)
        (out / "labels" / split / f"{serial}.txt").write_text("\n".join(lines))
    description = {"path": str(out), "train": "images/train", "val": "images/val"}
    (out / "data.yaml").write_text(json.dumps(description | {"names": names}))
    return out / "data.yaml"


def main(job: str, name: str, source: Path, out: Path, minutes: float, race: bool) -> None:
    # Without a font here, Ultralytics tries to download one.
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, USER_CONFIG_DIR / "Arial.ttf")
    examples, names, options = JOBS[job]
    data = write_yolo(examples(source), names, out / "data")
    model = YOLO(f"{name}.yaml")
    threads = len(os.sched_getaffinity(0)) if race else 1
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    model.train(
        data=data, time=minutes / 60, optimizer="AdamW", lr0=0.002, warmup_epochs=0.5,
        warmup_bias_lr=0.0, mosaic=0.0, scale=0.25, flipud=0.5, pretrained=False, amp=False,
        plots=False, cache="ram", workers=0, device="cpu", project=out, name=name, exist_ok=True,
        val=not race, **options,
    )  # fmt: skip
    shutil.copy(out / name / "weights/best.pt", out / f"{name}.pt")
    if not race:
        YOLO(out / f"{name}.pt").export(format="openvino", int8=True, dynamic=True, data=data)


if __name__ == "__main__":
    job, name, source, out, minutes, *flags = sys.argv[1:]
    main(job, name, Path(source), Path(out).resolve(), float(minutes), "--race" in flags)

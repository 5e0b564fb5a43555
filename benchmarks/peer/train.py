"""Train one Ultralytics model from random weights: train.py MODEL COCO_FOLDER OUT MINUTES."""

import json
import shutil
import sys
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.utils import USER_CONFIG_DIR

LONG_SIDE_PX = 1536
TILE_PX = 256


def cut_tiles(cards: Path, out: Path) -> Path:
    """On a CPU, small tiles at the inference scale teach far more per minute than whole frames."""
    coco = json.loads((cards / "_annotations.coco.json").read_text())
    rng = np.random.default_rng(0)
    for number, image in enumerate(coco["images"]):
        split = "val" if number % 40 == 0 else "train"
        for kind in ("images", "labels"):
            (out / kind / split).mkdir(parents=True, exist_ok=True)
        scale = LONG_SIDE_PX / max(image["width"], image["height"])
        pixels = cv2.resize(cv2.imread(str(cards / image["file_name"])), None, fx=scale, fy=scale)
        xywh = np.array([a["bbox"] for a in coco["annotations"] if a["image_id"] == image["id"]])
        low, high = xywh[:, :2] * scale, (xywh[:, :2] + xywh[:, 2:]) * scale
        for y in range(0, pixels.shape[0] - TILE_PX + 1, TILE_PX - 32):
            for x in range(0, pixels.shape[1] - TILE_PX + 1, TILE_PX - 32):
                a, b = (np.clip((edge - (x, y)) / TILE_PX, 0, 1) for edge in (low, high))
                shown = (b - a).prod(1) * TILE_PX**2 > 0.4 * (high - low).prod(1)
                if shown.any() or rng.random() < 0.15:
                    name = f"{number}_{x}_{y}"
                    tile = pixels[y : y + TILE_PX, x : x + TILE_PX]
                    cv2.imwrite(str(out / "images" / split / f"{name}.jpg"), tile)
                    rows = np.c_[np.zeros(len(a)), (a + b) / 2, b - a][shown]
                    np.savetxt(out / "labels" / split / f"{name}.txt", rows, fmt="%g")
    description = {"path": str(out), "train": "images/train", "val": "images/val"}
    (out / "data.yaml").write_text(json.dumps(description | {"names": ["insect"]}))
    return out / "data.yaml"


def main(name: str, cards: Path, out: Path, minutes: float) -> None:
    # Without a font here, Ultralytics tries to download one.
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, USER_CONFIG_DIR / "Arial.ttf")
    data = cut_tiles(cards, out / "tiles")
    model = YOLO(f"{name}.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(1))
    model.train(
        data=data, imgsz=TILE_PX, time=minutes / 60, batch=16, nbs=16, optimizer="AdamW",
        lr0=0.002, warmup_epochs=0.5, warmup_bias_lr=0.0, mosaic=0.0, scale=0.25, flipud=0.5,
        pretrained=False, amp=False, plots=False, cache="ram", workers=0, device="cpu",
        project=out, name=name, exist_ok=True,
    )  # fmt: skip
    shutil.copy(out / name / "weights/best.pt", out / f"{name}.pt")
    YOLO(out / f"{name}.pt").export(format="openvino", int8=True, dynamic=True, data=data)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]).resolve(), float(sys.argv[4]))

"""A tiny synthetic set that any recipe can learn in seconds: red and blue spots on green."""

import json

import cv2
import numpy as np

from cropscout.photos import encode_jpeg

COLOURS = {"red": (220, 40, 40), "blue": (40, 60, 230)}
SIDE_PX, PITCH_PX = 320, 80


def draw_spots(seed):
    """The picture, and each spot's class and outline."""
    rng = np.random.default_rng(seed)
    pixels = rng.normal((110, 160, 90), 8, (SIDE_PX, SIDE_PX, 3)).astype(np.uint8)
    spots = []
    for number, cell in enumerate(rng.permutation(16)[:10]):
        middle = (np.array(divmod(cell, 4)) + rng.uniform(0.35, 0.65, 2)) * PITCH_PX
        axes = rng.integers(17, 26, 2).tolist()
        outline = cv2.ellipse2Poly(middle.astype(int).tolist(), axes, 0, 0, 360, 30)
        cv2.fillPoly(pixels, [outline], [*COLOURS.values()][number % 2])
        spots.append((number % 2, outline))
    return pixels, spots


def write_spots(folder, seeds):
    """As COCO, with both boxes and outlines."""
    folder.mkdir(parents=True)
    images, annotations = [], []
    for seed in seeds:
        pixels, spots = draw_spots(seed)
        (folder / f"{seed}.jpg").write_bytes(encode_jpeg(pixels))
        images.append({"id": seed, "file_name": f"{seed}.jpg"})
        for position, outline in spots:
            shape = {"bbox": cv2.boundingRect(outline), "segmentation": [outline.ravel().tolist()]}
            annotations.append({"image_id": seed, "category_id": position} | shape)
    categories = [{"id": position, "name": name} for position, name in enumerate(COLOURS)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(coco))


def write_crops(folder, seed):
    """A folder for each colour."""
    pixels, spots = draw_spots(seed)
    for number, (position, outline) in enumerate(spots):
        x, y, width, height = cv2.boundingRect(outline)
        (own := folder / [*COLOURS][position]).mkdir(parents=True, exist_ok=True)
        (own / f"{number}.jpg").write_bytes(
            encode_jpeg(pixels[y : y + height, x : x + width].copy())
        )

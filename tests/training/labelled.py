"""One small scene, written as each labelling tool writes it."""

import json

import numpy as np

from ..helpers import saved

PHOTO = saved(np.full((100, 200, 3), 200, np.uint8))
BOX = [80, 30, 120, 70]


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def voc_object(name="spot", box=BOX, extra=""):
    edges = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    bounds = "".join(f"\n\t\t\t<{tag}>{value}</{tag}>" for tag, value in edges)
    return f"\n\t<object>\n\t\t<name>{name}</name>{extra}<bndbox>{bounds}</bndbox></object>"


def voc(*objects, size=(200, 100), photo="a.jpg"):
    return (
        f"<annotation>\n\t<filename>{photo}</filename><path>D:\\照片\\{photo}</path>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>"
        f"{''.join(objects or [voc_object()])}\n</annotation>\n"
    )


def labelme_shape(kind="rectangle", points=((120, 70), (80, 30)), label="spot", **fields):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind} | fields


def labelme(*shapes, **fields):
    content = {"version": "5.5.0", "flags": {}, "shapes": shapes or [labelme_shape()]}
    content |= {"imagePath": "..\\img\\a.jpg", "imageData": None}
    return json.dumps(
        content | {"imageHeight": 100, "imageWidth": 200} | fields, ensure_ascii=False
    )


def coco(*photos, size=(200, 100), info=None, **annotation):
    """With one object on each photo."""
    images = [
        {"id": n, "file_name": name, "width": size[0], "height": size[1]}
        for n, name in enumerate(photos)
    ]
    annotations = [
        {"image_id": n, "category_id": 1, "bbox": [80, 30, 40, 40]} | annotation
        for n in range(len(photos))
    ]
    content = {"info": info, "images": images, "annotations": annotations}
    return json.dumps(content | {"categories": [{"id": 1, "name": "spot"}]})

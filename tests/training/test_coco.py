import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropscout.errors import CropScoutError
from cropscout.training.formats import read_dataset
from cropscout.training.scenes import Source

from ..helpers import exif_of, saved

WHITE = np.full((60, 80, 3), 255, np.uint8)


def write(folder, image=(), annotation=(), encoding="utf-8", photo=None):
    (folder / "a.jpg").write_bytes(photo or saved(WHITE))
    coco = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 80, "height": 60} | dict(image)],
        "categories": [{"id": 0, "name": "unused parent"}, {"id": 3, "name": "蛾"}],
        "annotations": [
            {"image_id": 7, "category_id": 3, "bbox": [10, 20, 30.5, 5]} | dict(annotation),
            {"image_id": 7, "category_id": 3, "bbox": [0, 0, 9, 9], "iscrowd": 1},
        ],
    }
    (folder / "labels.json").write_text(json.dumps(coco, ensure_ascii=False), encoding)
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("name", ["a.jpg", "C:\\Users\\lab\\a.jpg", "/home/lab/a.jpg"])
def test_files_load_as_tools_write_them(tmp_path, encoding, name):
    data = read_dataset(write(tmp_path, {"file_name": name}, encoding=encoding), "train")
    (photo,) = data.photos
    assert (data.label_names, photo.path) == (["蛾"], tmp_path / "a.jpg")
    assert (photo.boxes.xyxy.tolist(), len(photo.ignored)) == ([[10, 20, 40.5, 25]], 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image": {"file_name": "b.jpg"}}, "labels.json: b.jpg: the photo is missing"),
        (
            {"image": {"width": 60, "height": 80}},
            "a.jpg was labelled at 60x80, but it measures 80x60",
        ),
        ({"annotation": {"bbox": [1, 2, 3]}}, "labels.json: annotations.0, on a.jpg: bbox"),
        ({"annotation": {"bbox": [1, 2, 0, 4]}}, "a.jpg: it has no width"),
        ({"annotation": {"bbox": [500, 2, 3, 4]}}, "on a.jpg lies mostly outside"),
        ({"annotation": {"bbox": [0.1, 0.2, 0.3, 0.4]}}, "is in shares of its size"),
        ({"annotation": {"segmentation": {"size": [60, 80], "counts": "9z"}}}, "do not add up"),
        ({"annotation": {"category_id": 9}}, "unlisted image or category"),
        ({"photo": saved(WHITE)[:-20]}, "a.jpg: the photo is cut short"),
    ],
)
def test_a_fault_names_its_file_and_cause(tmp_path, change, cause):
    with pytest.raises(CropScoutError, match=cause):
        read_dataset(write(tmp_path, **change), "train").photos[0].decode(1)


@given(seed=st.integers(0, 1000), zoom=st.floats(0.6, 1.2))
def test_training_boxes_stay_on_their_target_through_orientation_and_views(
    tmp_path_factory, seed, zoom
):
    upright = np.zeros_like(WHITE)
    upright[20:32, 10:40] = 255
    photo = saved(np.rot90(upright), "PNG", exif=exif_of({274: 6}))
    folder = write(
        tmp_path_factory.mktemp("coco"), annotation={"bbox": [10, 20, 30, 12]}, photo=photo
    )
    source = Source.load(read_dataset(folder, "train").photos[0], 80 * 60, folder)
    scene = source.view(256, zoom, np.random.default_rng(seed))
    rows, columns = np.nonzero(scene.pixels[..., 0] > 127)
    drawn = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert scene.boxes.xyxy[0] == pytest.approx(drawn, abs=0.6)

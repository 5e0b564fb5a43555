from base64 import b64encode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from cropscout.errors import CropScoutError
from cropscout.training import labels
from cropscout.training.formats import read_dataset

from ..helpers import exif_of, saved
from .labelled import BOX, PHOTO, labelme, labelme_shape, voc, voc_object, write


def read(root, name, content, photo=PHOTO):
    return read_dataset(write(root, {"a.jpg": photo, name: content}), "train")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("name", ["蛾", "纹枯病"])
def test_chinese_names_survive_each_encoding(tmp_path, encoding, name):
    declared = f'<?xml version="1.0" encoding="{encoding}"?>\r\n'
    for number, files in enumerate(
        [
            {"叶 1.xml": declared + voc(voc_object(name))},
            {"叶 1.json": labelme(labelme_shape(label=name))},
            {"叶 1.txt": "0 0.5 0.5 0.2 0.4", "classes.txt": f"{name}\r\n"},
        ]
    ):
        files = {file: text.encode(encoding) for file, text in files.items()}
        data = read_dataset(write(tmp_path / str(number), files | {"叶 1.JPG": PHOTO}), "train")
        assert (data.label_names, data.photos[0].boxes.xyxy.tolist()) == ([name], [BOX])


@pytest.mark.parametrize("name", ["Rübe", "piña", "café"])
def test_names_in_windows_1252_are_refused_and_not_taken_for_chinese(tmp_path, name):
    for file, text in {
        "a.xml": voc(voc_object(name)).replace("照片", "photos"),
        "a.json": labelme(labelme_shape(label=name)),
        "classes.txt": name,
    }.items():
        files = {"a.jpg": PHOTO, file: text.encode("cp1252")}
        files |= {"a.txt": "0 0.5 0.5 0.2 0.4"} if file == "classes.txt" else {}
        with pytest.raises(CropScoutError, match=f"{file}: it is not UTF-8 text"):
            read_dataset(write(tmp_path / file, files), "train")


@given(
    st.tuples(*[st.integers(0, 400), st.integers(0, 200)] * 2).filter(
        lambda c: abs(c[0] - c[2]) > 2 < abs(c[1] - c[3])
    )
)
def test_corners_may_be_fractions_and_come_in_either_order(tmp_path_factory, halves):
    x0, y0, x1, y1 = (half / 2 for half in halves)
    for name, content in (
        ("a.xml", voc(voc_object(box=(x0, y0, x1, y1)))),
        ("a.json", labelme(labelme_shape(points=[(x0, y0), (x1, y1)]))),
    ):
        (box,) = read(tmp_path_factory.mktemp("set"), name, content).photos[0].boxes.xyxy.tolist()
        assert box == [min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)]


def test_difficult_objects_are_ignored_and_parts_are_not_objects(tmp_path):
    part = voc_object("wing", (1, 1, 9, 9)).replace("object", "part")
    hard = voc_object("blur", (0, 0, 20, 20), "<difficult>1</difficult>")
    data = read(tmp_path, "a.xml", voc(voc_object(extra=part), hard, size=(0, 0)))
    (photo,) = data.photos
    assert (data.label_names, photo.boxes.xyxy.tolist()) == (["spot"], [BOX])
    assert photo.ignored.xyxy.tolist() == [[0, 0, 20, 20]]


def test_names_that_differ_only_in_case_or_spaces_are_one(tmp_path):
    names = "brown spot", "Brown_Spot ", "brown\u00a0spot"
    data = read(tmp_path, "a.xml", voc(*map(voc_object, names)))
    assert (data.label_names, data.box_count) == (["brown spot"], 3)


def test_a_voc_polygon_is_an_outline(tmp_path):
    corners = enumerate([(0, 0), (100, 0), (0, 100)], 1)
    polygon = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in corners)
    (photo,) = read(
        tmp_path, "a.xml", voc(voc_object(extra=f"<polygon>{polygon}</polygon>"))
    ).photos
    assert (photo.class_map(9) == 0).sum() == pytest.approx(5000, rel=0.02)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_land_on_the_upright_photo_however_the_tool_showed_it(tmp_path, orientation):
    stored = np.zeros((100, 200), np.uint8)
    stored[10:30, 20:70] = 255
    photo = saved(stored, "PNG", exif=exif_of({274: orientation}))
    upright = ImageOps.exif_transpose(Image.open(write(tmp_path, {"a.jpg": photo}) / "a.jpg"))
    views = [(upright.getbbox(), upright.size)] + [((20, 10, 70, 30), (200, 100))] * (
        orientation > 4
    )
    for box, size in views:
        data = read(tmp_path, "a.xml", voc(voc_object(box=box), size=size), photo)
        assert data.photos[0].boxes.xyxy.tolist() == [list(upright.getbbox())]
    if orientation > 4:
        data = read(tmp_path, "masks/a.png", saved(stored, "PNG"), photo)
        assert np.array_equal(data.photos[0].class_map(0) > 0, np.asarray(upright) > 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (voc()[:-30], "not well-formed"),
        ("", "not well-formed"),
        ('<!DOCTYPE a [<!ENTITY e "x">]>' + voc(voc_object("&e;")), "entities are not read"),
        (voc(voc_object(box=(1, 2, "3,5", 4))), "object 1: bndbox/xmax is '3,5'"),
        (voc(voc_object(), voc_object(" ")), "object 2: it has no name"),
        (voc(size=(400, 200)), "labelled at 400x200, but it measures 200x100"),
    ],
)
def test_a_bad_voc_file_is_named_with_its_cause(tmp_path, content, cause):
    with pytest.raises(CropScoutError, match=f"a.xml: .*{cause}"):
        read(tmp_path, "a.xml", content)


@given(st.sampled_from([("a.xml", voc()), ("a.json", labelme())]), st.data())
def test_any_damage_to_a_file_gives_boxes_in_the_photo_or_a_clear_error(
    tmp_path_factory, file, data
):
    name, text = file
    at = data.draw(st.integers(0, len(text)))
    damaged = text[:at] + data.draw(st.text('09-.e<>"[], ', max_size=3)) + text[at + 1 :]
    try:
        xyxy = read(tmp_path_factory.mktemp("set"), name, damaged).photos[0].boxes.xyxy
        assert ((xyxy >= 0) & (xyxy <= 200)).all()
    except CropScoutError as error:
        assert f"{name}: " in error.message or "expected Pascal VOC" in error.message


RING = np.pad(np.zeros((20, 20), np.uint8), 10, constant_values=255)


@pytest.mark.parametrize(
    ("kind", "points", "fields", "area"),
    [
        ("rectangle", [(80, 70), (120, 30)], {}, 1600),
        ("rectangle", [(80, 30), (120, 30), (120, 70), (80, 70)], {}, 1600),
        ("oriented_rectangle", [(100, 30), (120, 50), (100, 70), (80, 50)], {}, 800),
        ("polygon", [(80, 30), (120, 30), (80, 70)], {}, 800),
        (None, [(80, 30), (120, 30), (80, 70)], {}, 800),
        ("circle", [(100, 50), (112, 66)], {}, np.pi * 400),
        ("linestrip", [(80, 35), (115, 35), (115, 70)], {}, 695),
        ("mask", [(80, 30), (119, 69)], {"mask": b64encode(saved(RING, "PNG")).decode()}, 1200),
    ],
)
def test_each_labelme_shape_has_its_box_and_its_area(tmp_path, kind, points, fields, area):
    other = labelme_shape("polygon", [(0, 0), (9, 0), (0, 9)], "z")
    (photo,) = read(
        tmp_path, "a.json", labelme(labelme_shape(kind, points, **fields), other)
    ).photos
    assert photo.boxes.xyxy[0] == pytest.approx(BOX, abs=0.5)
    assert (photo.class_map(9) == 0).sum() == pytest.approx(area, rel=0.05)


def test_a_point_is_no_box(tmp_path):
    with pytest.raises(CropScoutError, match=r"a\.json: shape 1: a point does not show how large"):
        read(tmp_path, "a.json", labelme(labelme_shape("point", [(5, 5)])))


def test_groups_holes_and_ignored_regions_mean_what_they_do_in_labelme(tmp_path):
    def square(x, side, label, **fields):
        corners = [(x, 0), (x + side, 0), (x + side, side), (x, side)]
        return labelme_shape("polygon", corners, label, **fields)

    shapes = [square(0, 40, "leaf", group_id=1), square(60, 40, "leaf", group_id=1)]
    shapes += [square(10, 10, "_background_"), square(150, 10, "__ignore__")]
    data = labels.for_training(read(tmp_path, "a.json", labelme(*shapes)), "regions", None)
    assert data.label_names == ["background", "leaf"]
    assert data.photos[0].boxes.xyxy[0].tolist() == [0, 0, 100, 40]
    assert data.photos[0].class_map(0)[5, [5, 15, 50, 70, 155]].tolist() == [1, 0, 0, 1, 255]


def test_a_labelme_file_may_be_the_only_copy_of_its_photo(tmp_path):
    write(tmp_path, {"a.json": labelme(imageData=b64encode(PHOTO).decode())})
    (photo,) = read_dataset(tmp_path, "train").photos
    assert (photo.open().content, photo.boxes.xyxy.tolist()) == (PHOTO, [BOX])
    assert [file.name for file in tmp_path.iterdir()] == ["a.json"]

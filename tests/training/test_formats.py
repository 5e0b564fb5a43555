import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cropscout.errors import CropScoutError
from cropscout.packs.library import shipped_pack, templates
from cropscout.training import labels
from cropscout.training.formats import read_dataset

from ..helpers import saved
from .labelled import PHOTO, write

BOX = "1 0.5 0.5 0.2 0.4\n"


def yolo(root, lines, names="[spot, blast]"):
    files = {"train/images/a.jpg": PHOTO, "train/labels/a.txt": lines}
    return read_dataset(write(root, files | {"data.yaml": f"names: {names}"}), "train")


def mask(values, mode="RGB"):
    stripes = np.repeat(np.array([values] * 100, np.uint8), 200 // len(values), axis=1)
    return saved(Image.fromarray(stripes).convert(mode, palette=Image.Palette.ADAPTIVE), "PNG")


@pytest.mark.parametrize(
    ("photos", "texts", "description"),
    [
        ("train/images", "train/labels", {"data.yaml": "train: ../train/images\nnames: [a, b]"}),
        ("images/train", "labels/train", {"data.yaml": "path: /home/x\nnames: {0: a, 1: b}"}),
        ("images/t1", "labels/t1", {"data.yaml": "train: C:\\x\\images\\t1\nnames: [a, b]"}),
        ("images", "labels", {"classes.txt": "\ufeffa\r\nb\r\n"}),
        (".", ".", {"classes.txt": "a\nb"}),
        ("labels", "labels", {"labels/Classes.TXT": "a\nb"}),
        ("images", "labels", {"DATA.YAML": "names: [a, b]"}),
    ],
)
def test_yolo_sets_load_as_tools_lay_them_out(tmp_path, photos, texts, description):
    files = {f"{photos}/x.JPG": PHOTO, f"{photos}/clean.jpg": PHOTO, f"{texts}/x.txt": BOX}
    data = read_dataset(write(tmp_path, files | description), "train")
    clean, boxed = data.photos
    assert (data.label_names, len(clean.boxes), boxed.boxes.classes) == (["a", "b"], 0, [1])
    assert boxed.boxes.xyxy[0] == pytest.approx([80, 30, 120, 70])


def test_polygons_and_boxes_may_be_mixed(tmp_path):
    data = yolo(tmp_path, f"\ufeff{BOX}\r\n0 0.1 0.1 0.3 0.1 0.2 0.5\r\n")
    assert data.photos[0].boxes.xyxy[1] == pytest.approx([20, 10, 60, 50])
    assert data.task == "boxes"


@pytest.mark.parametrize(
    ("line", "description"),
    [
        ("0 0.5 0.5 0.2 0.4 0.93", "[007]"),  # with a score
        ("0 0.4 0.3 0.6 0.3 0.6 0.7 0.4 0.7", "[007]"),  # an oriented box
        ("0 0.5 0.5 0.2 0.4 0.1 0.1 2 0.9 0.9 2", "[007]\nkpt_shape: [2, 3]"),
    ],
)
def test_the_variants_of_a_yolo_line_give_its_box(tmp_path, line, description):
    data = yolo(tmp_path, line, description)
    assert (data.label_names, data.task) == (["007"], "boxes")
    assert data.photos[0].boxes.xyxy[0] == pytest.approx([80, 30, 120, 70])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 0.5 0.5 0.2 0.2", "class 2 has no name"),
        ("0 100 50 20 20", "shares of the photo's size"),
        ("0 0.5 0.5 0.2", "expected a class"),
        ("0 0,5 0,5 0,2 0,2", "could not convert"),
        ("0 0.5 0.5 0 0.2", "no width"),
        ("0 nan 0.5 0.1 0.2", "shares"),
    ],
)
def test_a_bad_label_names_its_file_and_line(tmp_path, line, cause):
    with pytest.raises(CropScoutError, match=f"a.txt: line 2: .*{cause}"):
        yolo(tmp_path, BOX + line)


@given(st.text("01 .-e5\n,x", max_size=30))
def test_any_label_text_gives_boxes_in_the_photo_or_a_clear_error(tmp_path_factory, text):
    try:
        xyxy = yolo(tmp_path_factory.mktemp("yolo"), text).photos[0].boxes.xyxy
        assert ((xyxy >= 0) & (xyxy <= 200)).all()
    except CropScoutError as error:
        assert "a.txt: line" in error.message


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_mask_colours_take_their_meaning_from_the_pack(tmp_path, mode):
    colours = [(255, 0, 0), (0, 0, 0), (0, 176, 0), (0, 176, 0)]
    write(tmp_path, {"images/a.jpg": PHOTO, "masks/a.png": mask(colours, mode)})
    (tmp_path / "grades.csv").write_text("file;Rust;miner;severity\na.jpg;1;0;3")
    data = labels.for_training(
        read_dataset(tmp_path, "train"), "regions", shipped_pack("coffee-leaves").manifest
    )
    data = labels.with_taught_kinds(labels.with_grades(data, tmp_path))
    (photo,) = data.photos
    assert [data.label_names[n] for n in photo.class_map(0)[0, ::50]] == [
        "lesion",
        "background",
        "leaf",
        "leaf",
    ]
    assert ([kind.name for kind in data.labels[2].kinds], photo.kinds, photo.grade) == (
        ["rust"],
        (0,),
        3,
    )


def test_masks_of_class_numbers_take_their_names_from_a_list(tmp_path):
    files = {"images/a.jpg": PHOTO, "masks/a_mask.png": mask([0, 1, 2, 255], "L")}
    write(tmp_path, files | {"class_names.txt": "_background_\nSoft rot\n软腐病"})
    data = labels.for_training(
        read_dataset(tmp_path, "train"), "regions", templates()["pak-choi-field"]
    )
    assert data.label_names == ["soil", "soft_rot"]
    assert data.photos[0].class_map(0)[0, ::50].tolist() == [0, 1, 1, 255]


@pytest.mark.parametrize(
    "files",
    [
        {  # Roboflow
            "train/a.jpg": PHOTO,
            "train/a_mask.png": mask([0, 1], "L"),
            "train/_classes.csv": "Pixel Value, Class\n0, background\n1, rot",
        },
        {  # CVAT
            "JPEGImages/a.jpg": PHOTO,
            "SegmentationClass/a.png": mask([(0, 0, 0), (250, 50, 83)]),
            "SegmentationObject/a.png": mask([(0, 0, 0), (128, 0, 0)]),
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nrot:250,50,83::",
        },
        {  # Datumaro, with Pascal VOC's colours
            "JPEGImages/a.jpg": PHOTO,
            "SegmentationClass/a.png": mask([(0, 0, 0), (0, 128, 0)]),
            "labelmap.txt": "background:::\nunused:::\nrot:::",
        },
        {"images/a.jpg": PHOTO, "masks/a.png": mask([0, 255], "L"), "classes.txt": "_bg_\nrot"},
        {"images/a.jpg": PHOTO, "masks/a.png": mask([0, 1], "RGB"), "classes.txt": "_bg_\nrot"},
    ],
)
def test_masks_load_as_tools_write_them(tmp_path, files):
    data = read_dataset(write(tmp_path, files), "train")
    assert (data.label_names, data.labels[0].role) == (["background", "rot"], "background")
    assert [photo.class_map(0)[0, ::100].tolist() for photo in data.photos] == [[0, 1]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"masks/b.png": mask([0, 1], "L")}, "b.png: its photo is missing"),
        ({"masks/a.png": mask(range(100), "L")}, "a.png: the masks have over 32 colours"),
        ({"masks/a.png": b"junk"}, "a.png: it is not a readable picture"),
        ({"masks/a.png": saved(np.zeros((9, 9), np.uint8), "PNG")}, "a.jpg was labelled at 9x9"),
        ({"masks/a.png": mask([(0, 0, 0), (1, 2, 3)])}, "also has .*#010203"),
    ],
)
def test_a_bad_mask_names_its_file_and_cause(tmp_path, files, cause):
    with pytest.raises(CropScoutError, match=cause):
        data = read_dataset(write(tmp_path, files | {"images/a.jpg": PHOTO}), "train")
        labels.for_scoring(data, shipped_pack("coffee-leaves").manifest).photos[0].open()


def test_adapting_keeps_known_labels_adds_new_ones_and_drops_the_untaught(tmp_path):
    data = yolo(tmp_path, BOX + "0 0.2 0.2 0.1 0.1", "[tungro, Leaf Blast, unused]")
    data = labels.for_training(data, "boxes", shipped_pack("rice-leaves").manifest)
    assert [(each.name, each.eppo, each.role) for each in data.labels] == [
        ("leaf_blast", "PYRIOR", "damage"),
        ("tungro", None, "damage"),
    ]
    assert data.photos[0].boxes.classes.tolist() == [0, 1]


def test_classes_that_are_listed_but_never_used_need_no_match(tmp_path):
    data, peach = yolo(tmp_path, BOX, "[dog, 缺磷, cat]"), templates()["peach-phosphorus"]
    assert labels.for_training(data, "boxes", peach).label_names == ["deficient"]
    data = yolo(tmp_path, BOX, "[dog, leaf_blast]")
    scored = labels.for_scoring(data, shipped_pack("rice-leaves").manifest)
    assert scored.label_names[scored.photos[0].boxes.classes[0]] == "leaf_blast"


def test_a_pack_that_counts_all_insects_is_scored_on_any_species(tmp_path, pack):
    data = labels.for_scoring(yolo(tmp_path, BOX + "0 0.2 0.2 0.1 0.1"), pack.manifest)
    assert (data.label_names, data.photos[0].boxes.classes.tolist()) == (["insect"], [0, 0])

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropscout.boxes import Boxes, diou, diou_nms, iou, nms
from cropscout.crops import cut_crops

box = st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(1, 40)] * 2).map(
    lambda b: np.array([b[0], b[1], b[0] + b[2], b[1] + b[3]], float)
)


def scored(xyxy):
    count = len(xyxy)
    return Boxes(np.array(xyxy, float).reshape(-1, 4), np.linspace(1, 0.1, count), np.zeros(count))


def test_iou_and_diou_equal_the_values_worked_out_on_paper():
    a, b = np.array([0, 0, 10, 10.0]), np.array([5, 0, 15, 10.0])
    assert iou(a, b) == pytest.approx(50 / 150)
    assert diou(a, b) == pytest.approx(50 / 150 - 25 / 325)


@given(box, box)
def test_iou_equals_a_count_of_pixels(a, b):
    masks = np.zeros((2, 100, 100), bool)
    for mask, (x0, y0, x1, y1) in zip(masks, np.array([a, b], int), strict=True):
        mask[y0:y1, x0:x1] = True
    assert iou(a, b) == pytest.approx(masks.all(axis=0).sum() / masks.any(axis=0).sum())


@pytest.mark.parametrize(("suppress", "measure"), [(nms, iou), (diou_nms, diou)])
@given(st.lists(box, max_size=40), st.floats(0.05, 0.9))
def test_suppression_equals_the_plain_greedy_loop(suppress, measure, xyxy, max_overlap):
    kept = []
    for candidate in xyxy:
        if all(measure(candidate, winner) <= max_overlap for winner in kept):
            kept.append(candidate)
    assert suppress(scored(xyxy), max_overlap).xyxy.tolist() == [k.tolist() for k in kept]


def test_touching_insects_survive_an_overlap_that_plain_iou_would_suppress():
    pair = scored([[0, 0, 40, 20], [18, 0, 58, 20]])
    assert iou(*pair.xyxy) > 0.35
    assert len(diou_nms(pair, 0.35)) == 2


def test_a_crop_is_centred_on_its_box_and_may_leave_the_photo():
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[40:60, 140:160] = 255
    inside, corner = cut_crops(pixels, np.array([[140, 40, 160, 60], [0, 0, 8, 8.0]]), 40, 40)
    rows, columns = np.nonzero(inside[..., 0] > 127)
    assert [rows.min(), rows.max(), columns.min(), columns.max()] == pytest.approx(
        [10, 29, 10, 29], abs=1
    )
    assert not corner.any()

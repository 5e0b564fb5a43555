"""The shipped pack on synthetic boards: these test logic, not accuracy."""

import cv2
import numpy as np
import pytest

from cropscout.photos import encode_jpeg
from cropscout.services.detector.tiles import spans
from cropscout.services.hosting import host_for
from cropscout.settings import Settings
from cropscout.synthetic.board import draw_board
from cropscout.synthetic.moths import draw_moth

from ..helpers import MOTHS, analyse, board, boxes_of, changed, matched


def test_a_moth_on_a_seam_one_on_a_corner_and_two_touching_count_four(pack):
    side = 2560
    seam, rng = spans(side)[0].owns_to, np.random.default_rng(3)
    pixels = np.full((side, side, 3), 220, np.uint8)
    moth = np.full((100, 100, 3), 220, np.uint8)
    box = draw_moth(rng).lay_on(moth, np.array([50, 50]), 64, rng)
    beside = 600 + int(box[2] - box[0]) - 4  # so that the two boxes overlap a little
    places = np.array([(seam, 400), (seam, seam), (600, 600), (beside, 600)], int) - 50
    for x, y in places:
        pixels[y : y + 100, x : x + 100] = np.minimum(pixels[y : y + 100, x : x + 100], moth)
    moths = box + np.tile(places, 2)
    tiled = changed(pack, detector={"working_pixels": side**2})
    with host_for([tiled], Settings()) as clients:
        found = boxes_of(analyse(clients, tiled, encode_jpeg(pixels)))
    assert len(found) == matched(found, moths) == 4


def test_350_moths_count_350(clients, pack):
    pixels, moths = draw_board(350, (3840, 2748))
    found = boxes_of(analyse(clients, pack, encode_jpeg(pixels)))
    assert len(found) == matched(found, moths) == 350


@pytest.mark.parametrize("width", [800, 3840, 8000, 16_700])
def test_one_board_gives_one_count_at_any_size(clients, pack, width):
    pixels, moths = board()
    content = encode_jpeg(cv2.resize(pixels, (width, width * 3 // 4)))
    found = boxes_of(analyse(clients, pack, content))
    assert len(found) == matched(found, moths * width / 1024) == MOTHS


@pytest.mark.parametrize("size", [(1, 1), (9000, 2), (3, 700)])
def test_a_degenerate_photo_is_flagged_and_does_not_crash(clients, pack, size):
    result = analyse(clients, pack, encode_jpeg(np.full((*size, 3), 200, np.uint8)))
    assert (result.counts, result.warnings[0].code) == ({"insect": 0}, "featureless")


@pytest.mark.parametrize(
    ("spoil", "codes"),
    [
        (lambda pixels: pixels, []),
        (lambda pixels: pixels // 12, ["too_dark"]),
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 6), ["blurred"]),
    ],
)
def test_a_spoilt_photo_is_flagged(clients, pack, spoil, codes):
    result = analyse(clients, pack, encode_jpeg(spoil(board()[0])))
    assert [warning.code for warning in result.warnings] == codes

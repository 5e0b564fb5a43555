import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from cropscout import agreement
from cropscout.regions import paint, trace


def test_an_outline_runs_along_the_edges_of_the_pixels_and_keeps_its_hole():
    mask = np.zeros((40, 60), bool)
    mask[0:30, 20:60], mask[10:20, 30:40] = True, False
    ((outline, hole),) = trace(mask)
    assert shapely.Polygon(outline).bounds == (20, 0, 60, 30)
    assert shapely.Polygon(outline, [hole]).area == pytest.approx(mask.sum(), abs=12)


def test_an_island_in_a_hole_and_a_lone_pixel_are_regions_of_their_own():
    mask = np.ones((30, 30), bool)
    mask[5:25, 5:25], mask[15, 15] = False, True
    assert sorted(shapely.Polygon(rings[0]).area for rings in trace(mask)) == [1, 900]


@given(seed=st.integers(0, 10_000))
def test_painting_traced_regions_gives_the_mask_back(seed):
    noise = np.random.default_rng(seed).random((6, 8))
    mask = cv2.resize(noise, (160, 120), interpolation=cv2.INTER_CUBIC) > 0.55
    painted = np.zeros(mask.shape, np.uint8)
    for rings in trace(mask):
        paint(painted, rings, 1)
    assert (painted != mask).mean() < 0.02
    assert painted.mean() == pytest.approx(mask.mean(), abs=0.012)


def test_concordance_equals_the_worked_example():
    x = np.arange(0, 61, 10)
    assert agreement.concordance(x, x + 10) == pytest.approx(0.8889, abs=1e-4)


def test_kappa_equals_one_worked_out_on_paper():
    # They agree on 35 of 50, and would on half by chance.
    true, found = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [20, 5, 10, 15], axis=1)
    assert agreement.kappa(agreement.confusion(true, found, 2)) == pytest.approx(0.4)

"""The shipped pack on real photos that it never saw."""

import cv2
import numpy as np
import pytest

from cropscout.photos import Photo, encode_jpeg
from cropscout.services.hosting import host_for

from ..helpers import analyse, boxes_of, matched


@pytest.fixture(scope="module")
def cards(real_photos):
    return [
        path.read_bytes() for path in sorted(real_photos.glob("sticky-cards/test/IMG_033*.jpg"))
    ]


def test_good_photos_are_not_flagged(clients, pack, real_photos):
    paths = [*real_photos.glob("*-cards/test/*.jpg"), *real_photos.glob("pheromone-boards/*")]
    assert len(paths) == 47
    assert [path.name for path in paths if analyse(clients, pack, path.read_bytes()).warnings] == []


def test_a_larger_photo_of_a_card_gives_nearly_the_same_count(clients, pack, cards):
    count = len(analyse(clients, pack, cards[1]).findings)
    larger = cv2.resize(Photo(cards[1]).decode(), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    assert len(analyse(clients, pack, encode_jpeg(larger)).findings) == pytest.approx(
        count, rel=0.08
    )


@pytest.mark.parametrize("across", [2, 3])
def test_many_cards_in_one_photo_get_a_closer_look(clients, pack, cards, across):
    count = len(analyse(clients, pack, cards[1]).findings) * across**2
    sheet = encode_jpeg(np.tile(Photo(cards[1]).decode(), (across, across, 1)), quality=95)
    assert len(analyse(clients, pack, sheet).findings) == pytest.approx(count, rel=0.08)


@pytest.mark.stack
def test_findings_through_triton_match_those_in_process(clients, pack, cards, stack):
    """The runtimes round int8 differently, so a box right at the threshold may differ."""
    with host_for([], stack.settings()) as through_triton:
        theirs = [boxes_of(analyse(through_triton, pack, card)) for card in cards]
    ours = [boxes_of(analyse(clients, pack, card)) for card in cards]
    same, counts = sum(map(matched, theirs, ours)), [sum(map(len, side)) for side in (ours, theirs)]
    print(f"{same} shared of {counts}")
    assert same >= 0.98 * max(counts)

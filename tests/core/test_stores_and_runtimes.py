"""The two things that have two implementations, under one suite."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cropscout.errors import CropScoutError
from cropscout.packs.pack import Model
from cropscout.runtimes import open_runtime
from cropscout.stores import open_store, photo_key
from cropscout.v1.common_pb2 import StoredPhoto

from ..helpers import board


@pytest.fixture
def store(server):
    return open_store(server.settings())


@pytest.fixture
def runtime(server):
    return open_runtime(server.settings())


@pytest.mark.parametrize("size", [1, 7 * 2**20])
def test_an_object_is_kept_until_deleted(store, size):
    key, content = f"tests/a/{uuid.uuid4()}", os.urandom(size)
    assert store.get(key) is None
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.put, [key] * 4, [content] * 4))
    assert store.get(key) == content
    store.delete(key)
    store.delete(key)
    assert store.get(key) is None


@pytest.mark.parametrize(("organization", "sha256"), [("..", "a" * 64), ("a", "../" * 21 + "a")])
def test_a_key_cannot_leave_its_folder(organization, sha256):
    with pytest.raises(CropScoutError):
        photo_key(StoredPhoto(organization=organization, sha256=sha256))


def test_a_runtime_keeps_the_tensor_contracts(runtime, pack):
    for height, width in ((256, 384), (128, 128)):
        boxes, scores = runtime.run(
            pack.models["detector"], board()[0][None, :height, :width].copy()
        )
        cells = height * width // 64
        assert (boxes.shape, scores.shape) == ((1, cells, 4), (1, cells, 1))
    (scores,) = runtime.run(pack.models["classifier"], np.zeros((5, 48, 48, 3), np.uint8))
    assert scores.sum(axis=1) == pytest.approx([1] * 5)


def test_calls_made_together_get_their_own_answers(runtime, pack):
    def best_score(frame):
        return runtime.run(pack.models["detector"], frame)[1].max()

    frames = [board()[0][None, :256, x : x + 256].copy() for x in range(0, 768, 48)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(best_score, frames)) == pytest.approx(list(map(best_score, frames)))


def test_a_model_that_cannot_load_is_named_as_the_fault(runtime):
    with pytest.raises(CropScoutError) as caught:
        runtime.run(Model("detector", "0" * 64, b"not a model"), np.zeros((1, 64, 64, 3), np.uint8))
    assert caught.value.code == "pack_invalid"
    runtime.check()

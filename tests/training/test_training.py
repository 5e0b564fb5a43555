import json
import subprocess

import numpy as np
import pytest

from cropscout.photos import encode_jpeg
from cropscout.synthetic.board import draw_board
from deploy.stack.process import CROPSCOUT

torch = pytest.importorskip("torch", reason="needs the train extra")


def write_boards(folder, seeds):
    folder.mkdir(parents=True)
    images, annotations = [], []
    for seed in seeds:
        pixels, moths = draw_board(16, (640, 480), seed)
        (folder / f"{seed}.jpg").write_bytes(encode_jpeg(pixels))
        images.append({"id": seed, "file_name": f"{seed}.jpg"})
        xywh = np.c_[moths[:, :2], moths[:, 2:] - moths[:, :2]].tolist()
        annotations += [{"image_id": seed, "category_id": 1, "bbox": box} for box in xywh]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "moth"}]}
    (folder / "coco.json").write_text(json.dumps(coco))


def test_train_makes_an_int8_pack_that_finds_synthetic_moths(tmp_path):
    data, out = tmp_path / "data", tmp_path / "My Moths"
    write_boards(data / "train", range(14))
    write_boards(data / "test", range(20, 24))
    train = [CROPSCOUT, "train", data, "--out", out, "--minutes", "0.8", "--any-board"]
    subprocess.run(train, check=True)
    small, exact = (
        json.loads(subprocess.check_output([CROPSCOUT, "evaluate", pack, data, "--json"]))
        for pack in (out, out / "work/float")
    )
    assert (small["pack"], small["boxes"]) == ("my-moths", 64)
    assert small["ap50"] > 0.7 and small["ap50"] == pytest.approx(exact["ap50"], abs=0.05)
    graph = (out / "detector.onnx").read_bytes()
    assert b"QuantizeLinear" in graph and b"site-packages" not in graph
    assert "12 photos with 192 boxes" in (out / "README.md").read_text()
    assert "already holds a pack" in subprocess.run(train, capture_output=True, text=True).stderr


def test_an_interrupted_run_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    from rich.progress import Progress

    from cropscout.training import loop

    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    options = {
        "learning_rate": 0.05,
        "checkpoint": tmp_path / "a.pt",
        "progress": Progress(disable=True),
    }
    first, second = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)

    def loss_until_learned():
        if first.bias > 2.5:
            raise KeyboardInterrupt
        return (first.bias - 3).square().sum()

    with pytest.raises(KeyboardInterrupt):
        loop.fit(first, loss_until_learned, seconds=30, **options)
    loop.fit(second, lambda: pytest.fail("no time was left"), seconds=0.001, **options)
    assert second.bias > 2

import json
import subprocess

import numpy as np
import pytest

from benchmarks.drawn_field import DrawnField
from cropscout.packs.library import open_pack, shipped_pack
from cropscout.photos import encode_jpeg
from cropscout.runtimes.in_process import InProcessRuntime
from cropscout.synthetic.board import draw_board
from deploy.stack.process import CROPSCOUT

from ..helpers import saved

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
    assert "from 12 photos" in (out / "README.md").read_text()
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


@pytest.mark.parametrize("name", ["trap-insects", "rice-leaves", "coffee-leaves"])
def test_a_network_that_inherits_a_packs_weights_gives_its_scores(name):
    from cropscout.training.compact import deep, inheriting, networks

    network = {
        "trap-insects": lambda: networks.Detector(networks.Trunk(), 1),
        "rice-leaves": lambda: deep.DeepDetector(3),
        "coffee-leaves": lambda: networks.Segmenter(3, 4),
    }[name]()
    model = next(iter(shipped_pack(name).models.values()))
    pixels = np.stack([draw_board(3, (256, 256), seed)[0] for seed in range(4)])
    weights = inheriting.read_weights(model)
    inheriting.inherit(network, weights, list(range(len(weights["output"][0]))), pixels)
    served = InProcessRuntime().run(model, pixels)[-1]
    with torch.no_grad():  # also with the batch's own statistics, as training will use
        for mode in (network.eval, network.train):
            scores = mode()(torch.from_numpy(pixels))
            scores = (scores[-1] if isinstance(scores, tuple) else scores).numpy()
            assert np.corrcoef(scores.ravel(), served.ravel())[0, 1] > 0.95


def test_a_template_is_filled_from_masks_and_measures_synthetic_damage(tmp_path):
    field = DrawnField(5, 5)
    for number, shot in enumerate(field.sweep(3, 4)):
        pixels = field.pixels(shot, (320, 180))
        is_weed = pixels[..., 1] > pixels[..., 0].astype(int) + 25
        for kind, picture in (
            ("images", pixels),
            ("masks", np.uint8(is_weed[..., None] * (255, 0, 255))),
        ):
            (tmp_path / kind).mkdir(exist_ok=True)
            (tmp_path / kind / f"{number}.png").write_bytes(saved(picture, "PNG"))
    out = tmp_path / "pack"
    options = "--from", "pak-choi-field", "--minutes", "0.3"
    subprocess.run([CROPSCOUT, "train", tmp_path, "--out", out, *options], check=True)
    manifest = open_pack(str(out)).manifest
    assert (manifest.label_names, manifest.equalise) == (["soil", "soft_rot"], True)
    scores = json.loads(subprocess.check_output([CROPSCOUT, "evaluate", out, tmp_path, "--json"]))
    assert scores["iou_by_label"]["soft_rot"] > 0.7 and scores["flagged"] < 0.2

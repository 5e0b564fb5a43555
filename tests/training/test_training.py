import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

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


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs the command from the built wheel, with no model hub and none of its cache."""
    if not shutil.which("uv"):
        pytest.skip("needs uv, to build the wheel")
    root, source, site = Path(__file__).parents[2], *map(tmp_path_factory.mktemp, ("src", "site"))
    for name in ("cropscout", "gateway", "services", "training"):
        shutil.copytree(root / name, source / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(root / name, source)
    install = ["uv", "pip", "install", "-q", "-p", sys.executable, "--no-deps", "--target", site]
    subprocess.run([*install, source], check=True)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(site / "empty")}

    def run(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=site, env=offline)

    assert str(site) in run("-c", "import cropscout.training as t; print(t.__file__)").decode()
    return lambda *arguments: run("-m", "cropscout", *arguments)


def test_a_killed_run_resumes_and_makes_an_int8_pack_that_finds_synthetic_moths(tmp_path):
    data, out = tmp_path / "data", tmp_path / "My Moths"
    write_boards(data / "train", range(14))
    write_boards(data / "test", range(20, 24))
    train = [CROPSCOUT, "train", data, "--out", out, "--steps", "200", "--any-board"]
    with subprocess.Popen(train, stderr=subprocess.PIPE, text=True) as first:
        saved = next(line for line in first.stderr if line.startswith("detector: "))
        first.kill()
    assert first.returncode == -signal.SIGKILL
    said = subprocess.run(train, stderr=subprocess.PIPE, text=True, check=True).stderr
    assert "detector: resuming at " in said and saved.partition(", loss")[0] not in said
    assert "detector: 100%, step 156" in said
    assert "Tiles: 1 by 1" in said and "Threshold of the classifier" in said
    assert not list(out.glob("work/*/decoded"))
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


def test_the_wheel_alone_adapts_a_shipped_pack(installed, tmp_path):
    write_boards(tmp_path / "data", range(6))
    out = tmp_path / "pack"
    installed("train", tmp_path / "data", "--out", out, "--from", "trap-insects", "--steps", "10")
    pack = open_pack(str(out))
    assert pack.manifest.label_names == ["insect"] and "from trap-insects 1" in pack.card
    # Ten steps teach next to nothing, so this is what it inherited.
    assert json.loads(installed("evaluate", out, tmp_path / "data", "--json"))["ap50"] > 0.7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--recipe", "yolo"], "choose from compact, "),
        (["--backbone", "resnet18"], "compact has its own backbone"),
        (["--recipe", "fcos-cbam", "--without", "ohem"], "it has cbam, "),
        (["--from", "trap-insects", "--task", "regions"], "trap-insects finds boxes"),
        (["--minutes", "0"], "minutes"),
    ],
)
def test_options_that_do_not_go_together_are_refused_with_the_cause(tmp_path, options, cause):
    command = [CROPSCOUT, "train", tmp_path, "--out", tmp_path / "pack", *options]
    answer = subprocess.run(command, capture_output=True, text=True)
    assert answer.returncode == 2 and cause in answer.stderr


def test_help_lists_the_recipes():
    shown = subprocess.check_output([CROPSCOUT, "train", "--help"], text=True)
    studies = "yolov3-dropblock dbtnet cascade-rcnn retinanet fcos-cbam faster-rcnn-rs fcn8s"
    assert all(f"{name}: " in shown for name in ["compact", *studies.split()])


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


def test_the_wheel_alone_fills_a_template_that_measures_synthetic_damage(installed, tmp_path):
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
    installed("train", tmp_path, "--out", out, "--from", "pak-choi-field", "--steps", "150")
    manifest = open_pack(str(out)).manifest
    assert (manifest.label_names, manifest.equalise) == (["soil", "soft_rot"], True)
    scores = json.loads(subprocess.check_output([CROPSCOUT, "evaluate", out, tmp_path, "--json"]))
    assert scores["iou_by_label"]["soft_rot"] > 0.7 and scores["flagged"] < 0.2

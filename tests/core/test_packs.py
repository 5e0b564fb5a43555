import io
import zipfile

import onnx
import pytest

from cropscout.errors import CropScoutError
from cropscout.packs.graphs import check_graphs
from cropscout.packs.library import open_pack, shipped_packs
from cropscout.packs.pack import Pack

from ..helpers import changed


@pytest.fixture
def folder(pack, tmp_path):
    pack.write_folder(tmp_path)
    return tmp_path


def test_shipped_packs_are_sound_and_small():
    for name, pack in shipped_packs().items():
        check_graphs(pack)
        assert pack.manifest.name == name
        assert len(pack.to_zip()) < 6 * 10**6


def test_the_digest_survives_a_zip_and_a_windows_editor(pack, folder):
    for file in (folder / "pack.toml", folder / "README.md"):
        file.write_text(file.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert open_pack(str(folder)).digest == Pack.from_zip(pack.to_zip()).digest == pack.digest
    assert changed(pack, version="2").digest != pack.digest


def test_a_zip_may_hold_the_folder_itself(pack, folder):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mine/work/float/pack.toml", "left by training")
        for file in folder.iterdir():
            archive.write(file, f"mine/{file.name}")
    assert Pack.from_zip(buffer.getvalue()).digest == pack.digest


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 2", "format"),
        ("format = 1", "format = ", "pack.toml"),
        ("max_overlap", "max_overlop", "max_overlap"),
        ('"detector.onnx"', '"../detector.onnx"', "detector.file"),
        ('"detector.onnx"', '"other.onnx"', "other.onnx"),
        ('"detector.onnx"', '"classifier.onnx"', "does not match its hash"),
    ],
)
def test_a_bad_manifest_is_refused_with_the_cause(folder, old, new, cause):
    manifest = folder / "pack.toml"
    manifest.write_text(manifest.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(CropScoutError, match=cause):
        open_pack(str(folder))


def test_external_data_is_refused_wherever_it_hides(pack):
    outside = onnx.TensorProto(name="t", data_type=1, dims=[1], data_location="EXTERNAL")
    outside.external_data.add(key="location", value="weights.bin")
    model = onnx.load_from_string(pack.models["detector"].onnx)
    model.functions.add(name="f").node.append(
        onnx.helper.make_node("Constant", [], ["c"], value=outside)
    )
    with pytest.raises(CropScoutError, match="keeps data in other files"):
        check_graphs(changed(pack, graph=model.SerializeToString()))


def test_a_graph_of_another_contract_is_refused(pack):
    with pytest.raises(CropScoutError, match="boxes, scores"):
        check_graphs(changed(pack, graph=pack.models["classifier"].onnx))


def test_no_box_under_the_candidate_floor_could_become_a_finding(pack):
    manifest = pack.manifest
    assert manifest.classifier.combine(manifest.candidate_floor, 1) == pytest.approx(
        manifest.threshold
    )

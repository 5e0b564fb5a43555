import os
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.traps import scores, taught
from cropscout.packs.library import open_pack
from cropscout.services.hosting import host_for
from cropscout.settings import Settings
from deploy.stack.process import CROPSCOUT

from ..helpers import analyse, board_jpeg

hub = pytest.importorskip("huggingface_hub", reason="needs the train extra")


@pytest.fixture(scope="module")
def five_species(real_photos, tmp_path_factory):
    folders = sorted((real_photos / "moth-species/teach").iterdir())
    work = tmp_path_factory.mktemp("taught")
    for folder in folders[:15]:
        shutil.copytree(
            real_photos / "moth-species/test" / folder.name, work / "test" / folder.name
        )
    return taught(work, folders[:5])[0], work / "test"


def test_taught_species_are_named_and_others_are_unknown(five_species):
    figures = scores(*five_species)
    assert figures["accuracy"] > 0.9
    assert figures["named_right"] >= 9 / 15
    assert figures["untaught_unknown"] > 0.7


def test_only_insects_of_a_plausible_size_are_compared(five_species):
    pack = open_pack(str(five_species[0]))
    strict = pack.revised(species=dict(pack.manifest.species) | {"min_length_px": 500})
    clients = host_for([pack, strict], Settings())
    compared, passed_over = (analyse(clients, each, board_jpeg()) for each in (pack, strict))
    assert all(finding.species_score is not None for finding in compared.findings)
    assert {(f.label, f.species_score) for f in passed_over.findings} == {("unknown", None)}
    assert list(compared.counts) == pack.manifest.counted_names


def test_one_species_takes_its_codes_from_the_template_and_a_backbone_from_a_folder(
    real_photos, tmp_path
):
    weights = Path(hub.hf_hub_download(Settings().backbone, "model.safetensors"))
    shutil.copytree(
        real_photos / "rice-moths/teach/cnaphalocrocis_medinalis",
        tmp_path / "in/Cnaphalocrocis medinalis",
    )
    offline = os.environ | {
        "CROPSCOUT_BACKBONE": str(weights.parent),
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
    }
    command = [
        CROPSCOUT,
        "teach",
        tmp_path / "in",
        "--from",
        "rice-leaf-folder",
        "--out",
        tmp_path / "out",
    ]
    missing = subprocess.run(
        command, env=offline | {"CROPSCOUT_BACKBONE": "no/where"}, capture_output=True, text=True
    )
    assert "CROPSCOUT_BACKBONE to a folder" in missing.stderr
    subprocess.run(command, env=offline, check=True)
    (label,) = open_pack(str(tmp_path / "out")).manifest.species.labels
    assert (label.name, label.eppo, len(label.eggs)) == ("rice_leaf_folder", "CNAPME", 2)


def test_a_species_with_one_example_is_refused_by_name(tmp_path):
    (tmp_path / "wasp").mkdir()
    (tmp_path / "wasp/a.jpg").write_bytes(board_jpeg())
    run = subprocess.run(
        [CROPSCOUT, "teach", tmp_path, "--out", tmp_path / "out"], capture_output=True, text=True
    )
    assert run.returncode == 2 and "wasp needs at least 2 examples" in run.stderr

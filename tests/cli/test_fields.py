"""`survey`, `calibrate`, `map` and `markers`."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from benchmarks.flights import fly
from cropscout.packs.library import open_pack
from deploy.stack.process import CROPSCOUT

from ..helpers import board_jpeg


def run(*arguments):
    return subprocess.run([CROPSCOUT, *arguments], capture_output=True, text=True)


def test_analysing_with_a_bare_template_gives_the_command_that_fills_it(tmp_path):
    (tmp_path / "a.jpg").write_bytes(board_jpeg())
    refused = run("analyze", tmp_path, "--pack", "rice-sheath-blight")
    assert refused.returncode == 2 and "train DATA --from rice-sheath-blight" in refused.stderr


def test_typed_counts_need_no_photos():
    options = "--pack rice-sheath-blight --counts 0=90,1=6,3=4 --top-class 5 --json"
    summary = json.loads(run("survey", *options.split()).stdout)["summary"]
    assert (summary["disease_index"], summary["level"]["value"]) == (3.6, 2)


def test_dated_folders_give_a_progress_curve(real_photos, tmp_path):
    leaves = sorted(real_photos.glob("coffee-leaves/test/images/*"))
    for day, photos in (("2026-07-01", leaves[:3]), ("2026-07-11", leaves[3:6])):
        (tmp_path / day).mkdir()
        for photo in photos:
            shutil.copy(photo, tmp_path / day)
    options = "--pack", "coffee-leaves", "--by-date", "--json", "--out", tmp_path / "out"
    progress = json.loads(run("survey", tmp_path, *options).stdout)
    means = [point["summary"]["severity"]["percent"] for point in progress["points"]]
    assert progress["audpc"]["severity"] == pytest.approx(5 * sum(means), abs=0.001)
    assert len((tmp_path / "out/hills-2026-07-11.csv").read_text().splitlines()) == 4


def test_calibrate_writes_a_new_version_with_its_plot_and_figures(real_photos, tmp_path):
    grades = real_photos / "coffee-leaves/test/grades.csv"
    printed = run("calibrate", "coffee-leaves", grades, "--out", tmp_path)
    assert "Lesion count" in printed.stdout and "Concordance" in printed.stdout
    pack = open_pack(str(tmp_path))
    assert (pack.manifest.version, pack.manifest.disease.curve.measure) == ("1-c1", "area")
    assert "## Calibration" in pack.card
    dots = ElementTree.parse(tmp_path / "calibration.svg").findall(".//{*}circle")
    assert 190 <= len(dots) <= 200
    assert "already holds" in run("calibrate", "coffee-leaves", grades, "--out", tmp_path).stderr


def test_map_writes_its_files_and_places_a_synthetic_flight(tmp_path):
    figures = fly(tmp_path, 10, 5, 2, 6)
    assert figures["right zone"] == 1 and figures["worst corner error, m"] < 0.05
    written = {path.name for path in (tmp_path / "map").iterdir()}
    assert written == {"map.geojson", "damage-map.png", "zones.csv", "frames.csv"}


def test_a_new_sheet_never_overwrites_a_table_of_markers(tmp_path):
    assert run("markers", "sheet", "--out", tmp_path, "--count", "2").returncode == 0
    assert "already holds" in run("markers", "sheet", "--out", tmp_path).stderr
    assert len((tmp_path / "markers.csv").read_text().splitlines()) == 3

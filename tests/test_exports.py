"""Every GeoJSON and CSV, opened in the programs that people open them in."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from deploy.stack.installations import Embedded

from .drawings import dot_pack, dotted_board
from .helpers import eventually, new_trap
from .programs import require
from .released import records

pytestmark = pytest.mark.desktop
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
COMMAS_QUOTES_UTF8 = "CSV:44,34,76"  # with no dialog, LibreOffice 7.4 ignores a byte-order mark


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    require("ogrinfo", "ogr2ogr", "soffice")
    folder = tmp_path_factory.mktemp("exports")
    with Embedded(timezone="UTC") as server, server.client() as api:
        trap, field = records.add_trap(api), records.add_field(api)
        survey, flight = records.add_survey(api, field), records.add_flight(api, field)
        new_trap(api, name="无位置")
        eventually(lambda: api.get(f"/v1/traps/{trap}").json()["trend"])
        for path in (
            *("analyses.csv", "traps.geojson", "markers/sheet.csv", f"traps/{trap}/series.csv"),
            *(f"surveys/{survey}/hills.csv", f"fields/{field}/progress.csv?pack=spots"),
            *(f"surveys/{flight}/{name}" for name in ("zones.csv", "frames.csv", "map.geojson")),
        ):
            answer = api.get(f"/v1/{path}").raise_for_status()
            (folder / answer.url.path.rpartition("/")[2]).write_bytes(answer.content)
        dot_pack().write_folder(folder / "dots")
        (photo := folder / "=稻田.jpg").write_bytes(dotted_board(3))
        server.cli("analyze", photo, "--pack", folder / "dots", "--out", folder).check_returncode()
    return folder


@pytest.fixture(scope="module")
def sheets(exports):
    """By file and then by heading, each column's cells as (type, value)."""
    command = ["soffice", f"-env:UserInstallation={(exports / 'profile').as_uri()}", "--headless"]
    command += [f"--infilter={COMMAS_QUOTES_UTF8}", "--convert-to", "fods", *exports.glob("*.csv")]
    subprocess.run(command, cwd=exports, check=True)
    return {file.stem: columns_of(file) for file in exports.glob("*.fods")}


def columns_of(file):
    headings, *rows = map(cells_of, ElementTree.parse(file).iter(f"{TABLE}table-row"))
    return {name: [row[n] for row in rows] for n, (_, name) in enumerate(headings)}


def cells_of(row):
    cells = []
    for cell in row:
        kind = "formula" if cell.get(f"{TABLE}formula") else cell.get(f"{OFFICE}value-type")
        value = cell.get(f"{OFFICE}value") or "".join(cell.itertext()).strip()
        cells += [(kind, value)] * int(cell.get(f"{TABLE}number-columns-repeated", 1))
    return cells


def ogr(*arguments):
    run = subprocess.run(arguments, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def select(file, query):
    options = "-f", "GeoJSON", "-dialect", "sqlite", "-sql", query
    features = json.loads(ogr("ogr2ogr", *options, "/vsistdout/", file))["features"]
    return [list(feature["properties"].values()) for feature in features]


def test_libreoffice_runs_nothing_and_keeps_names_as_they_were_typed(sheets):
    assert len(sheets) == 8
    cells = [cell for sheet in sheets.values() for column in sheet.values() for cell in column]
    assert [value for kind, value in cells if kind == "formula"] == []
    for sheet, heading, text in (
        ("analyses", "field", "北田"),
        ("analyses", "trap", "'=1+1"),
        ("analyses", "taken_at", "2026-07-01T06:00:00+08:00"),
        ("series", "trap", "'=1+1"),
        ("analyses", "label", "二化螟"),
        ("hills", "hill", "'007"),
        ("zones", "zone", "'007"),
        ("frames", "zone", "'007"),
    ):
        assert ("string", text) in sheets[sheet][heading], (sheet, heading)
    assert sheets["counts"]["picture"] == [("string", "'=稻田.annotated.jpg")]
    assert list(sheets["sheet"]) == ["code", "zone", "latitude", "longitude"]


def test_libreoffice_can_add_up_numbers_and_chart_dates(sheets):
    assert sheets["series"]["date"][:2] == [("date", "2026-06-30"), ("date", "2026-07-01")]
    assert sheets["series"]["catch"][:3] == [("float", "3"), ("float", "2"), ("float", "4")]
    assert sheets["progress"]["date"][1] == ("date", "2026-07-11")
    assert sheets["progress"]["diseased_percent"][0] == ("float", "87.5")  # seven hills of eight
    assert sheets["counts"]["insect"] == [("float", "3")]
    assert {kind for kind, _ in sheets["hills"]["severity_percent"]} == {"float"}


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("traps", {"last_week_catch": "Real", "board_since": "DateTime", "name": "String"}),
        ("map", {"weed_percent": "Real", "frames": "Integer", "zone": "String"}),
    ],
)
def test_gdal_reads_plain_fields_in_wgs84_and_makes_a_geopackage(exports, name, types):
    summary = ogr("ogrinfo", "-al", "-so", exports / f"{name}.geojson")
    found = dict(re.findall(r"^(\w+): (\S+) \(\d", summary, re.MULTILINE))
    assert 'ID["EPSG",4326]' in summary and found.items() >= types.items()
    assert set(found.values()) <= {"String", "Integer", "Integer(Boolean)", "Real", "DateTime"}
    ogr("ogr2ogr", exports / f"{name}.gpkg", exports / f"{name}.geojson")


def test_gdal_finds_each_trap_where_it_stands(exports):
    query = "SELECT name, ST_X(geometry), ST_Y(geometry), last_week_catch FROM traps"
    rows = [["=1+1", 120.16, 30.27, 9], ["无位置", None, None, None]]
    assert select(exports / "traps.geojson", query) == rows


def test_gdal_finds_the_map_valid_and_measures_the_areas_that_it_states(exports):
    query = "SELECT kind, zone, ST_IsValid(geometry), ST_Area(geometry, 1), area_m2 FROM map"
    rows = select(exports / "map.geojson", query)
    assert {valid for _, _, valid, _, _ in rows} == {1}
    assert ["zone", "007", 1, pytest.approx(25, abs=0.05), pytest.approx(25, abs=0.05)] in rows
    damage = [(measured, stated) for kind, *_, measured, stated in rows if kind == "damage"]
    assert damage and all(a == pytest.approx(b, abs=0.002) for a, b in damage)

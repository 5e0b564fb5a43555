import json

import pytest

from benchmarks.drawn_field import FOV_DEG, DrawnField, Shot, colour_pack
from cropscout.photos import Photo, encode_jpeg

from ..helpers import eventually, new_survey, problem, upload


@pytest.fixture(scope="module")
def field():
    return DrawnField(10, 5)


@pytest.fixture
def flight(api):
    api.post("/v1/packs", files={"pack": colour_pack().to_zip()}).raise_for_status()
    return new_survey(api, "by-colour")


def lay_out(api, flight, content):
    path = f"/v1/fields/{flight['field']}/layout"
    return api.post(path, files={"file": ("layout", content)})


def finished_map(api, flight):
    def get():
        report = api.get(f"/v1/surveys/{flight['id']}/map").raise_for_status().json()
        return None if report["pending"] else report

    return eventually(get)


def test_a_folder_goes_up_in_one_resumable_command_and_comes_back_as_a_map(
    api, server, flight, field, tmp_path
):
    for number, shot in enumerate(field.sweep(1, 5)):
        (tmp_path / f"{number}.jpg").write_bytes(field.photo(shot))
    key = api.headers["authorization"].removeprefix("Bearer ")
    options = "--survey", flight["id"], "--url", server.url, "--key", key
    assert "2 sent" in server.cli("upload", tmp_path / "0.jpg", tmp_path / "1.jpg", *options).stdout
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "0.jpg").read_bytes()[:9000])
    again = server.cli("upload", tmp_path, *options)
    assert (again.stdout.strip(), again.returncode) == ("3 sent, 2 already there, 1 refused", 1)
    assert "cut short" in again.stderr
    assert {frame["location"]["source"] for frame in finished_map(api, flight)["frames"]} == {"gps"}

    # The markers may be registered after the flight.
    lay_out(api, flight, field.marker_table().replace(b"code,", b"marker,")).raise_for_status()
    assert len(lay_out(api, flight, field.boundary()).json()["markers"]) == 2
    report, path = finished_map(api, flight), f"/v1/surveys/{flight['id']}"
    assert {frame["location"]["source"] for frame in report["frames"]} == {"marker", "overlap"}
    assert report["whole"]["area_m2"] == pytest.approx(50, rel=0.001)
    assert api.get(f"{path}/map.geojson").json()["type"] == "FeatureCollection"
    assert Photo(api.get(f"{path}/map.png").content).width > 1000
    assert api.get(f"{path}/zones.csv").text.splitlines()[-1].startswith("(whole field),")
    assert len(api.get(f"{path}/frames.csv").text.splitlines()) == 6

    api.delete(f"/v1/analyses/{report['frames'][0]['analysis']}").raise_for_status()
    assert finished_map(api, flight)["whole"]["seen_m2"] < report["whole"]["seen_m2"]


def test_upload_stops_at_once_on_a_wrong_key_or_survey(server, flight, field, tmp_path):
    (tmp_path / "a.jpg").write_bytes(field.photo(Shot(1j, 0)))
    for key, cause in (("wrong", "valid API key"), (server.admin_key, "no such survey")):
        run = server.cli(
            "upload", tmp_path, "--survey", flight["id"], "--url", server.url, "--key", key
        )
        assert run.returncode == 2 and cause in run.stderr


def test_a_pose_can_come_with_the_flight_and_with_each_frame(api, flight, field):
    lay_out(api, flight, field.marker_table())
    change = {"date": flight["date"], "pose": {"height_m": 2.5, "fov_deg": FOV_DEG}}
    api.put(f"/v1/surveys/{flight['id']}", json=change).raise_for_status()
    photo = encode_jpeg(field.pixels(Shot(2.5 + 2.5j, 90)))
    location = upload(api, photo, survey=flight["id"], heading_deg="90").json()["location"]
    assert (location["source"], location["heading_source"]) == ("marker", "given")
    assert location["zone"] == location["markers"][0] == field.zone_at(2.5 + 2.5j)


def test_drawn_zones_win_over_the_nearest_marker_and_their_names_stay_text(api, flight, field):
    zone = {
        "type": "Feature",
        "geometry": json.loads(field.boundary()),
        "properties": {"zone": "=A1"},
    }
    lay_out(api, flight, field.marker_table())
    lay_out(api, flight, json.dumps(zone).encode()).raise_for_status()
    analysis = upload(api, field.photo(Shot(2.5 + 2.5j, 0)), survey=flight["id"]).json()
    assert analysis["location"]["zone"] == "=A1"
    assert "\n'=A1,1," in api.get(f"/v1/surveys/{flight['id']}/zones.csv").text


def test_a_bad_layout_changes_nothing_and_each_kind_of_survey_has_its_own_result(
    api, flight, field
):
    before = lay_out(api, flight, field.marker_table()).json()
    assert problem(lay_out(api, flight, b"code,lat,lon\n1,x,2")) == (422, "data_invalid")
    assert problem(lay_out(api, flight, bytes(9 * 2**20))) == (413, "request_too_large")
    assert api.get(f"/v1/fields/{flight['field']}/layout").json() == before
    assert problem(api.get(f"/v1/surveys/{flight['id']}/result"))[0] == 422
    assert problem(api.get(f"/v1/surveys/{new_survey(api, 'rice-leaves')['id']}/map"))[0] == 422


def test_the_sheets_table_of_codes_imports_as_it_is(api, flight):
    codes = api.get("/v1/markers/sheet.csv", params={"count": 5}).content
    assert len(lay_out(api, flight, codes).json()["markers"]) == 5
    assert api.get("/v1/markers/sheet.pdf").content.startswith(b"%PDF")
    assert api.get("/v1/markers/plan?height_m=2&fov_deg=90").json()["spacing_m"] == 4.4

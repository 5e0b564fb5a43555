import csv
import io
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import httpx
import pytest

from cropscout.gateway.traps.trend import direction_of
from cropscout.photos import Photo, encode_jpeg

from ..drawings import dot_pack, dotted_board
from ..helpers import (
    CATCHES,
    eventually,
    exif_of,
    finished,
    new_trap,
    problem,
    saved,
    season_photos,
    send_night,
    series,
    upload,
)


def catches(api, trap, **query):
    return [point["catch"] for point in series(api, trap, **query)["points"]]


def event(api, trap, kind, at, **fields):
    return api.post(f"/v1/traps/{trap['id']}/events", json={"kind": kind, "at": at, **fields})


def test_each_photo_carries_its_new_catches_and_a_change_of_board_is_noticed(api):
    trap = new_trap(api)
    sent = [send_night(api, trap, night) for night in range(len(CATCHES))]
    assert [analysis["new_counts"] for analysis in sent] == [{"insect": n} for n in CATCHES]
    assert sent[2]["counts"]["insect"] == sum(CATCHES[:3])
    found = series(api, trap)
    assert (found["points"][0]["date"], catches(api, trap)) == ("2026-06-30", CATCHES)
    assert found["changes"] == [
        {"kind": "board_change", "at": "2026-07-05T06:00:00+08:00", "source": "noticed"}
    ]


def test_a_backlog_in_any_order_and_sent_twice_gives_the_same_series(api):
    trap, nights = (
        new_trap(api),
        random.Random(1).sample([*range(len(CATCHES))] * 2, 2 * len(CATCHES)),
    )
    with ThreadPoolExecutor(4) as pool:
        sent = list(pool.map(lambda night: send_night(api, trap, night, wait=False), nights))
    assert len({finished(api, analysis["id"])["id"] for analysis in sent}) == len(CATCHES)
    eventually(lambda: catches(api, trap) == CATCHES)


def test_a_late_photo_or_a_deletion_corrects_the_series_and_an_outage_is_spread(api):
    trap = new_trap(api)
    last = [send_night(api, trap, night) for night in (0, 2)][-1]
    assert last["new_counts"] == {"insect": CATCHES[1] + CATCHES[2]}
    assert [point["state"] for point in series(api, trap)["points"]] == [
        "counted",
        "spread",
        "spread",
    ]
    spread, late = catches(api, trap), send_night(api, trap, 1)
    assert api.get(f"/v1/analyses/{last['id']}").json()["new_counts"] == {"insect": CATCHES[2]}
    api.delete(f"/v1/analyses/{late['id']}").raise_for_status()
    assert catches(api, trap) == spread


def test_a_baseline_is_a_gap_and_not_a_catch(api):
    trap = new_trap(api)
    first = send_night(api, trap, 1, baseline="true")
    send_night(api, trap, 2)
    assert (first["new_counts"], catches(api, trap, start="2026-07-01")) == (
        {"insect": 0},
        [None, CATCHES[2]],
    )
    changed = api.patch(f"/v1/analyses/{first['id']}", json={"baseline": False}).json()
    assert changed["new_counts"] == changed["counts"]


def dated(night, clock):
    return saved(Photo(season_photos()[night]).decode(), exif=exif_of(exif={36867: clock}))


@pytest.mark.parametrize(
    ("zone", "offset"), [("Asia/Shanghai", "+08:00"), ("America/Sao_Paulo", "-03:00")]
)
def test_an_evening_photo_with_no_offset_belongs_to_that_local_day(api, zone, offset):
    trap, local = new_trap(api, timezone=zone), f"2026-07-01T23:30:00{offset}"
    analysis = upload(api, dated(0, "2026:07:01 23:30:00"), trap=trap["id"]).json()
    assert analysis["photo"]["taken_at"] == local
    assert [point["date"] for point in series(api, trap)["points"]] == ["2026-07-01"]
    assert f",{local},exif," in api.get("/v1/analyses.csv").text


def test_a_wrong_clock_or_a_dark_photo_is_flagged_and_kept_off_the_chart(api):
    trap = new_trap(api)
    send_night(api, trap, 0)
    dark = encode_jpeg(Photo(season_photos()[1]).decode() // 16)
    for content, given, code in (
        (dated(1, "1970:01:01 00:00:09"), {}, "clock_implausible"),
        (dated(3, "2099:01:01 06:00:00"), {}, "clock_implausible"),
        (dark, {"taken_at": "2026-07-02T06:00"}, "too_dark"),
    ):
        analysis = upload(api, content, trap=trap["id"], **given).json()
        assert (analysis["warnings"][0]["code"], analysis["new_counts"]) == (code, None)
    send_night(api, trap, 2)
    assert series(api, trap)["total"] == sum(CATCHES[:3])
    assert len(catches(api, trap)) == 3


def test_catches_that_fall_as_a_board_fills_ask_for_a_new_board_and_make_no_peak(api):
    api.post("/v1/packs", files={"pack": dot_pack().to_zip()}).raise_for_status()
    nights = [3, 1, 1, 8, 12, 4, 1, 1, 1]
    # Each dot's box takes 0.2% of the frame, so the small board is full after the fifth night.
    small, large = (new_trap(api, pack="dots", full_at_percent=limit) for limit in (5, 100))
    for trap in (small, large):
        for day, dots in enumerate(accumulate(nights), 1):
            upload(api, dotted_board(dots), trap=trap["id"], taken_at=f"2026-07-0{day}T06:00")
        assert catches(api, trap) == nights
    assert [len(series(api, trap)["peaks"]) for trap in (small, large)] == [0, 1]
    asking = [api.get(f"/v1/traps/{t['id']}").json()["needs_new_board"] for t in (small, large)]
    assert asking == [True, False]


def test_a_traps_key_uploads_with_one_field_and_can_do_nothing_else(api):
    trap, other = new_trap(api), new_trap(api)
    device = httpx.Client(
        base_url=api.base_url, headers={"Authorization": f"Bearer {trap['key']}"}, timeout=90
    )
    analysis = upload(device, season_photos()[0]).json()
    assert (analysis["trap"], analysis["new_counts"]) == (trap["id"], {"insect": CATCHES[0]})
    for refused in (
        upload(device, trap=other["id"]),
        device.get(f"/v1/analyses/{analysis['id']}"),
        device.get("/v1/traps"),
    ):
        assert problem(refused) == (403, "forbidden")
    api.post(f"/v1/traps/{trap['id']}/key").raise_for_status()
    assert problem(upload(device))[0] == 401
    assert problem(api.post("/v1/keys", json={"name": "a", "role": "trap"}))[0] == 422


def test_an_untaught_target_has_no_count_and_says_so(api):
    trap = new_trap(api, target="Cnaphalocrocis medinalis")
    send_night(api, trap, 0)
    found = series(api, trap)
    assert (trap["target_is_taught"], found["total"]) == (False, None)
    assert (found["points"][0]["catch"], found["points"][0]["all_insects"]) == (None, CATCHES[0])
    assert "has not been taught rice_leaf_folder" in found["note"]


def test_typed_counts_give_weeks_a_peak_a_forecast_and_a_table_with_codes(api):
    trap = new_trap(api, name="=1+1", target="稻纵卷叶螟")
    for day, count in enumerate([0, 1, 9, 20, 8, 1, 0, 0], 7):
        for _ in range(2):  # sending it again is safe
            event(
                api, trap, "count", f"2026-07-{day:02}T07:00", counts={"CNAPME": count}
            ).raise_for_status()
    warm = [{"date": f"2026-07-{day:02}", "min_c": 20, "max_c": 30} for day in range(1, 25)]
    api.post(f"/v1/traps/{trap['id']}/temperatures", json=warm).raise_for_status()
    found = series(api, trap, period="week")
    assert [(p["date"], p["catch"], p["state"]) for p in found["points"]] == [
        ("2026-07-06", 39, "counted"),
        ("2026-07-13", 0, "partial"),
    ]
    hatch = {"first": "2026-07-15", "last": "2026-07-17", "is_extrapolated": False}
    assert (found["first_catch"], found["peaks"]) == (
        "2026-07-07",
        [{"date": "2026-07-09", "catch": 20, "hatch": hatch}],
    )
    table = api.get(f"/v1/traps/{trap['id']}/series.csv").content.decode("utf-8-sig")
    last = list(csv.DictReader(io.StringIO(table)))[-1]
    assert (last["trap"], last["eppo"], last["date"]) == ("'=1+1", "CNAPME", "2026-07-13")


def test_nights_before_a_recorded_change_of_board_are_a_gap(api):
    trap = new_trap(api)
    for night in (1, 4):
        send_night(api, trap, night)
    change = event(api, trap, "board_change", "2026-07-04T09:00").json()
    event(api, trap, "lure_change", "2026-07-04T09:00").raise_for_status()
    assert catches(api, trap)[1:] == [None, None, CATCHES[4]]
    assert {(c["kind"], c["source"]) for c in series(api, trap)["changes"]} == {
        ("board_change", "recorded"),
        ("lure_change", "recorded"),
    }
    api.delete(f"/v1/traps/{trap['id']}/events/{change['id']}").raise_for_status()
    assert catches(api, trap)[1:] == [pytest.approx(CATCHES[4] / 3, abs=0.001)] * 3


def test_a_board_that_is_filling_up_asks_for_a_new_one(api):
    trap = new_trap(api, full_at_percent=1)
    send_night(api, trap, 3)
    assert api.get(f"/v1/traps/{trap['id']}").json()["needs_new_board"]
    event(api, trap, "board_change", "2026-07-04T12:00").raise_for_status()
    assert not api.get(f"/v1/traps/{trap['id']}").json()["needs_new_board"]


def test_traps_export_as_geojson_in_wgs84(api):
    new_trap(
        api,
        position={"longitude": 116.41024449916938, "latitude": 39.91640428150164, "datum": "gcj02"},
    )
    new_trap(api)
    placed, unplaced = api.get("/v1/traps.geojson").json()["features"]
    assert placed["geometry"]["coordinates"] == pytest.approx([116.404, 39.915])
    assert unplaced["geometry"] is None and "key" not in placed["properties"]


@pytest.mark.parametrize(
    "change", [{"timezone": "../../etc"}, {"pack": "rice-leaves"}, {"interval_hours": 0}]
)
def test_a_trap_that_makes_no_sense_is_refused(api, change):
    assert problem(api.post("/v1/traps", json={"name": "a", "timezone": "UTC"} | change))[0] == 422


def test_deleting_a_trap_takes_its_photos_and_its_key(api):
    trap = new_trap(api)
    send_night(api, trap, 0)
    api.delete(f"/v1/traps/{trap['id']}").raise_for_status()
    assert api.get("/v1/analyses").json()["items"] == []
    assert len(api.get("/v1/keys").json()["items"]) == 1


@pytest.mark.parametrize(
    ("before", "after", "direction"),
    [(4, 6, "rising"), (6, 4, "falling"), (20, 22, "steady"), (0, 0.2, "steady"), (None, 9, None)],
)
def test_a_trend_compares_the_last_three_nights_with_the_week_before(before, after, direction):
    assert direction_of([99] * 4 + [before] * 7 + [None, after, after]) == direction


def test_a_traps_trend_follows_its_readings(api):
    trap = new_trap(api, target="CNAPME")
    for day in range(1, 15):
        count = {"kind": "count", "at": f"2026-07-{day:02}T06:00", "counts": {"CNAPME": day}}
        api.post(f"/v1/traps/{trap['id']}/events", json=count).raise_for_status()

    def settled():
        trend = api.get(f"/v1/traps/{trap['id']}").json()["trend"]
        return trend and trend["end"] == "2026-07-13" and trend

    trend = eventually(settled)
    assert (trend["catches"], trend["direction"]) == ([*range(1, 15)], "rising")

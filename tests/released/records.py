"""One of every kind of record, made through REST, under names that spreadsheets tend to spoil."""

import cv2

from benchmarks.drawn_field import FOV_DEG, DrawnField, Shot, colour_pack
from cropscout.photos import encode_jpeg

from ..drawings import dot_pack, dotted_board, leaf_pack, spotted_leaf
from ..helpers import PASSWORD, eventually, new_survey, new_trap, upload

TRAP, FIELD, ZONE, USER = "=1+1", "北田", "007", "李娜"
DOTS = 3, 5, 9


def post(api, path, body=None, **files):
    answer = api.post(f"/v1/{path}", json=body, files=files).raise_for_status()
    return answer.json() if answer.content else None


def listed(api, path):
    return api.get(f"/v1/{path}").raise_for_status().json()["items"]


def analysed(api, content, name, **fields):
    analysis = upload(api, content, name, **fields).raise_for_status().json()
    assert (analysis["status"], analysis["warnings"]) == ("done", []), analysis
    return analysis


def add_people(api):
    post(api, "users", {"name": USER, "password": PASSWORD, "role": "member"})
    revoked = post(api, "keys", {"name": "old", "role": "viewer", "requests_per_minute": 60})
    api.delete(f"/v1/keys/{revoked['id']}").raise_for_status()


def add_trap(api):
    """Three nights, with a review, an earlier result, events, temperatures and an alert."""
    post(api, "packs", pack=dot_pack().to_zip())
    trap = new_trap(api, name=TRAP, pack="dots", position={"latitude": 30.27, "longitude": 120.16})
    path = f"traps/{trap['id']}"
    first, _, last = (
        analysed(
            api, dotted_board(dots), f"{day}日.jpg", trap=trap["id"], taken_at=f"2026-07-0{day}T06"
        )
        for day, dots in enumerate(DOTS, 1)
    )
    post(api, "packs", pack=dot_pack().revised(version="2").to_zip())
    api.post(f"/v1/analyses/{first['id']}/reanalyze", headers={"Prefer": "wait=60"})
    review = {"action": "relabel", "finding": last["new_findings"][0], "label": "二化螟"}
    post(api, f"analyses/{last['id']}/reviews", review)
    post(api, f"{path}/events", {"kind": "lure_change", "at": "2026-07-02T09:00", "note": "新"})
    post(api, f"{path}/temperatures", [{"date": "2026-07-01", "min_c": 22, "max_c": 31}])
    post(api, "alert-rules", {"kind": "catches", "threshold": 2})
    (alert,) = eventually(lambda: listed(api, "alerts"))
    post(api, f"alerts/{alert['id']}/acknowledge")
    return trap["id"]


def add_survey(api, field_id):
    """Eight hills, which also calibrate the pack, and a later survey by eye."""
    post(api, "packs", pack=leaf_pack().to_zip())
    survey = new_survey(api, "spots", field_id)["id"]
    hills = [
        analysed(api, spotted_leaf(n), f"{n}.jpg", survey=survey, hill=f"00{n}") for n in range(8)
    ]
    samples = [{"analyses": [hill["id"]], "grade": (n + 1) // 2} for n, hill in enumerate(hills)]
    post(api, "packs/spots/calibrate", {"samples": samples})
    counts = {"top_class": 3, "plants": {0: 80, 1: 15, 3: 5}}
    new_survey(api, "spots", field_id, date="2026-07-11", counts=counts)
    return survey


def add_flight(api, field_id):
    """Two low frames of a field of 5 by 5 metres, with one marker in its middle."""
    post(api, "packs", pack=colour_pack().to_zip())
    field = DrawnField(5, 5)
    headings, marker = field.marker_table().decode().splitlines()
    for content in (f"{headings},zone\n{marker},{ZONE}".encode(), field.boundary()):
        post(api, f"fields/{field_id}/layout", file=content)
    pose = {"height_m": 1.5, "fov_deg": FOV_DEG, "heading_deg": 0}
    flight = new_survey(api, "by-colour", field_id, pose=pose)["id"]
    for n, centre in enumerate((2 + 2.2j, 1.7 + 2.8j)):
        pixels = cv2.medianBlur(field.pixels(Shot(centre, 0, 1.5), (768, 432)), 3)
        analysed(api, encode_jpeg(pixels, 50), f"frame-{n}.jpg", survey=flight)
    return flight


def add_field(api):
    return post(api, "fields", {"name": FIELD, "timezone": "Asia/Shanghai"})["id"]

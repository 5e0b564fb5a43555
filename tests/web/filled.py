"""An organization with something on every page, and names that try to be markup."""

from datetime import date, timedelta

from benchmarks.drawn_field import DrawnField, colour_pack
from deploy.stack.process import free_port

from ..helpers import board_jpeg, eventually, new_survey, new_trap, new_user, send_night, upload

HOSTILE = "\"'></script><img src=x onerror=alert(1)>"


def fill(api):
    """Returns the address of each kind of page."""
    position = {"latitude": 30.27, "longitude": 120.16}
    trap = new_trap(api, name=HOSTILE, position=position)
    nights = [send_night(api, trap, night) for night in range(3)]
    review = {"action": "relabel", "finding": nights[2]["findings"][0]["id"], "label": HOSTILE}
    api.post(f"/v1/analyses/{nights[2]['id']}/reviews", json=review).raise_for_status()
    counted = new_trap(api, target="CNAPME")["id"]
    for n, count in enumerate([0, 1, 4, 9, 12, 8, 3, 1, 0]):
        day = date(2026, 7, 1) + timedelta(n)
        event = {
            "kind": "count",
            "at": f"{day}T06:00",
            "counts": {"CNAPME": count},
            "note": HOSTILE,
        }
        api.post(f"/v1/traps/{counted}/events", json=event).raise_for_status()
        api.post(f"/v1/traps/{counted}/temperatures", json=[{"date": str(day), "mean_c": 25}])
    hook = {"url": f"http://127.0.0.1:{free_port()}/", "events": ["alert.raised"]}
    webhook = api.post("/v1/webhooks", json=hook).json()["id"]
    api.post("/v1/alert-rules", json={"kind": "catches", "threshold": 2, "days": 3})
    eventually(lambda: api.get("/v1/alerts").json()["items"])

    field = api.post("/v1/fields", json={"name": HOSTILE}).json()["id"]
    counts = {"top_class": 5, "plants": {0: 80, 1: 15, 3: 5}}
    scored = new_survey(api, "rice-sheath-blight", field, counts=counts)["id"]
    survey = new_survey(api, "coffee-leaves", field)["id"]
    flagged = upload(api, board_jpeg(), HOSTILE, survey=survey, hill=HOSTILE).json()["id"]
    unlabelled = upload(api, pack="pak-choi-field", to_label="true").json()["id"]
    flight = fly(api, field)
    api.post("/v1/keys", json={"name": HOSTILE})
    new_user(api, "viewer")
    return [
        *("/", "/analyse", "/history", "/review", "/review?pack=pak-choi-field", "/alerts"),
        *("/traps", f"/traps/{trap['id']}", f"/traps/{trap['id']}/setup"),
        *(f"/traps/{counted}", f"/traps/{counted}?period=week"),
        *(f"/photos/{each}" for each in (nights[2]["id"], flagged, unlabelled)),
        *("/fields", f"/fields/{field}", f"/surveys/{survey}", f"/surveys/{flight}"),
        f"/surveys/{scored}/report",
        *("/account", "/users", "/keys", "/webhooks", f"/webhooks/{webhook}"),
        *("/packs", "/packs/trap-insects/1"),
    ]


def fly(api, field_id):
    """Three frames of a drawn field, whose weeds are all in its western half."""
    api.post("/v1/packs", files={"pack": colour_pack().to_zip()}).raise_for_status()
    field, flight = DrawnField(10, 5), new_survey(api, "by-colour", field_id)["id"]
    for content in (field.marker_table(), field.boundary()):
        api.post(f"/v1/fields/{field_id}/layout", files={"file": content}).raise_for_status()
    for number, shot in enumerate(field.sweep(1, 3)):
        upload(api, field.photo(shot), f"frame-{number}.jpg", survey=flight).raise_for_status()
    return flight

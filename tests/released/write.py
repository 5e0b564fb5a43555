"""Write this version's data folder, which every later version must open.

    ./run --all-extras python -m tests.released.write

Run it once for each release that changes a stored format, and never for an earlier release.
"""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

from deploy.stack.installations import Embedded

from ..drawings import dot_pack, dotted_board
from ..helpers import PASSWORD, eventually, upload
from ..receivers import receiving
from . import records

ADMIN_KEY = "a-key-for-tests-only"
OTHER_ORGANIZATION, QUEUED_DOTS = "other", 7


def write(folder):
    server = Embedded(admin_key=ADMIN_KEY, timezone="UTC", webhook_networks="127.0.0.1/32")
    detector = server.add_part("detector", "detector")
    server.configure(detector_url=f"127.0.0.1:{server.ports['detector']}")
    with server, server.client(ADMIN_KEY) as api:
        answers = {path: read_back(api, path) for path in fill(api)}

        # In an organization of its own, so that finishing it changes none of those answers.
        key = server.cli("organizations", "create", OTHER_ORGANIZATION).stdout.strip()
        with server.client(key) as other:
            records.post(other, "packs", pack=dot_pack().to_zip())
            detector.kill()
            upload(other, dotted_board(QUEUED_DOTS), wait=False, pack="dots").raise_for_status()
        server.processes["gateway"].stop()

        shutil.rmtree(folder, ignore_errors=True)
        server.cli("backup", folder / "data").check_returncode()  # it omits the shipped packs
    dot_pack().write_folder(folder / "pack")
    (folder / "answers.json").write_text(json.dumps(answers, ensure_ascii=False), "utf-8")


def fill(api):
    """Returns the paths that show all that it made."""
    records.add_people(api)
    api.post("/sign-in", json={"name": records.USER, "password": PASSWORD}).raise_for_status()
    with receiving() as receiver:
        hook = records.post(api, "webhooks", {"url": receiver.url, "events": ["alert.raised"]})
        trap = records.add_trap(api)
        eventually(lambda: records.listed(api, f"webhooks/{hook['id']}/deliveries?status=done"))
    teaching = f"teachings/{records.post(api, 'packs/dots/teach')['id']}"
    eventually(lambda: api.get(f"/v1/{teaching}").json()["error"])  # one example is too few
    field = records.add_field(api)
    survey, flight = records.add_survey(api, field), records.add_flight(api, field)

    paths = ["analyses", "alert-rules", "alerts", "fields", "keys", "packs", "surveys", "traps"]
    paths += ["users", "webhooks"]  # not its deliveries, which are forgotten after 30 days
    paths += [f"traps/{trap}/{part}" for part in ("series", "events", "temperatures")]
    paths += [f"fields/{field}/layout", f"fields/{field}/progress?pack=spots", teaching]
    paths += [f"surveys/{survey}/result", f"surveys/{flight}/map", "packs/spots/versions/1-c1"]
    for analysis in records.listed(api, f"analyses?trap={trap}"):
        paths += [f"analyses/{analysis['id']}/{part}" for part in ("reviews", "earlier-results")]
    return [f"/v1/{path}" for path in paths]


def read_back(api, path):
    """Without the shipped packs, which are no records."""
    answer = api.get(path).raise_for_status().json()
    if path == "/v1/packs":
        answer["items"] = [pack for pack in answer["items"] if not pack["shipped"]]
    return answer


if __name__ == "__main__":
    write(Path(__file__).with_name(version("cropscout")))

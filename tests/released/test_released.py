"""What each release stored, this version opens. `write.py` made the folders beside this file."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from cropscout.packs.library import open_pack
from deploy.stack.installations import Embedded

from ..drawings import dotted_board
from ..helpers import PASSWORD, finished, upload
from .records import DOTS, USER, listed
from .write import ADMIN_KEY, OTHER_ORGANIZATION, QUEUED_DOTS, read_back

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/answers.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def answers(release):
    return json.loads((release / "answers.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def upgraded(release):
    """It allows no internal address, so the stored webhook is never called."""
    server = Embedded(admin_key="")
    shutil.copytree(release / "data", server.folder / "data")
    with server:
        yield server


def without_later_fields(answer, stored):
    if isinstance(answer, dict) and isinstance(stored, dict):
        return {k: without_later_fields(v, stored[k]) for k, v in answer.items() if k in stored}
    if isinstance(answer, list) and isinstance(stored, list) and len(answer) == len(stored):
        return list(map(without_later_fields, answer, stored))
    return answer


def test_every_record_and_photo_reads_back_as_it_was(upgraded, answers):
    with upgraded.client(ADMIN_KEY) as api:
        for path, stored in answers.items():
            assert without_later_fields(read_back(api, path), stored) == stored, path
        for analysis in answers["/v1/analyses"]["items"]:
            original = api.get(f"/v1/analyses/{analysis['id']}/original").content
            assert hashlib.sha256(original).hexdigest() == analysis["photo"]["sha256"]
        assert api.post("/sign-in", json={"name": USER, "password": PASSWORD}).is_success


def test_a_photo_that_was_waiting_is_analysed(upgraded):
    made = upgraded.cli("keys", "create", "a", "--organization", OTHER_ORGANIZATION)
    with upgraded.client(made.stdout.strip()) as api:
        (waiting,) = listed(api, "analyses")
        assert finished(api, waiting["id"])["counts"] == {"insect": QUEUED_DOTS}


def test_a_traps_board_is_remembered(upgraded, answers):
    (trap,) = answers["/v1/traps"]["items"]
    with upgraded.client(ADMIN_KEY) as api:
        later = upload(api, dotted_board(DOTS[-1] + 1), trap=trap["id"], taken_at="2026-07-04T06")
    assert later.json()["new_counts"] == {"insect": 1}


def test_a_packs_folder_opens_with_the_digest_that_analyses_pinned(release, answers):
    packs = answers["/v1/packs"]["items"]
    digests = {(pack["name"], pack["version"]): pack["digest"] for pack in packs}
    assert open_pack(str(release / "pack")).digest == digests["dots", "1"]

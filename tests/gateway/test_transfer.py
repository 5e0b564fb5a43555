"""The operator's guide's backup, restore and move, with the commands that it gives."""

import uuid

import pytest

from deploy.stack.installations import Embedded

from ..helpers import MOTHS, board_jpeg, changed, empty_postgres, upload


def fill(api, pack):
    api.post("/v1/packs", files={"pack": changed(pack, version="2").to_zip()}).raise_for_status()
    content = board_jpeg()
    return content, upload(api, content, taken_at="2026-07-01T23:30:00+08:00").json()


def assert_whole(server, old_api, content, analysis):
    """Keys, records, photos and packs all work in the new place."""
    with server.client(old_api.headers["authorization"].split()[1]) as api:
        assert api.get("/v1/analyses").json()["items"] == [analysis]
        assert api.get(f"/v1/analyses/{analysis['id']}/original").content == content
        fresh = upload(api).json()
        assert (fresh["pack"], fresh["counts"]) == (analysis["pack"], {"insect": MOTHS})


def on_empty_servers(stack):
    names = ("S3_ENDPOINT", "S3_ACCESS_KEY", "S3_SECRET_KEY", "TRITON_URL", "SERVICE_TOKEN")
    shared = {name: stack.environment[f"CROPSCOUT_{name}"] for name in names}
    return Embedded(database_url=empty_postgres(stack), s3_bucket=uuid.uuid4().hex, **shared)


def test_a_backup_of_a_running_server_restores_whole(api, server, pack, tmp_path):
    content, analysis = fill(api, pack)
    backup = server.cli("backup", tmp_path / "backup")
    assert backup.returncode == 0, backup.stderr
    assert "not empty" in server.cli("backup", tmp_path / "backup").stderr
    with on_empty_servers(server) if "postgres" in server.processes else Embedded() as target:
        target.cli("restore", tmp_path / "backup").check_returncode()
        assert_whole(target, api, content, analysis)
        assert "already has analyses" in target.cli("restore", tmp_path / "backup").stderr


@pytest.mark.stack
def test_the_embedded_default_moves_to_the_cluster(stack, pack):
    with Embedded() as laptop, on_empty_servers(stack) as cluster:
        api = laptop.client(laptop.cli("keys", "create", "a", "--role", "admin").stdout.strip())
        content, analysis = fill(api, pack)
        laptop.processes["gateway"].stop()
        cluster.cli("restore", laptop.folder / "data").check_returncode()
        assert_whole(cluster, api, content, analysis)
        assert cluster.client().get("/v1/keys").is_success

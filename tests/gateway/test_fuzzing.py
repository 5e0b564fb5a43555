import subprocess
import sys
from pathlib import Path

from ..helpers import upload

CHECKS = "not_a_server_error,response_schema_conformance,content_type_conformance"


def test_schemathesis_finds_no_server_error(api, server, tmp_path):
    upload(api)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: {api.headers['authorization']}", "--checks", CHECKS]
    command += ["--seed", "1", "--max-examples", "12", "--phases", "examples,coverage,fuzzing"]
    # These would reach for whatever host it makes up, and for the model hub.
    command += ["--exclude-operation-id", "create_webhook", "--exclude-operation-id", "teach_pack"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
    assert api.get("/v1/packs").is_success  # its key was alive to the end

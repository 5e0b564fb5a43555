import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.stack.tools import program

ROOT = Path(__file__).parents[2]


@pytest.fixture
def render(tmp_path):
    """The example installation's manifests, with some of its optional components switched on."""

    def rendered(*components):
        example = (
            shutil.copytree(ROOT / "deploy/k8s", tmp_path / "k8s", dirs_exist_ok=True) / "example"
        )
        (example / "secrets.env").write_bytes(
            subprocess.check_output([ROOT / "scripts/make-secrets", "k8s"])
        )
        text = (example / "kustomization.yaml").read_text()
        for name in components:
            assert f"# - ../components/{name}" in text
            text = text.replace(f"# - ../components/{name}", f"- ../components/{name}")
        (example / "kustomization.yaml").write_text(text)
        return subprocess.check_output([program("kubectl"), "kustomize", example], text=True)

    return rendered


def run_isolated(module, *arguments):
    """Run a test module's main block with private mounts, and a network that is only loopback."""
    command = ["unshare", "--net", "--mount", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command += [sys.executable, "-m", module, *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-5000:]
    return result.stdout

"""With default settings nothing is sent anywhere, and no name is looked up."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from cropscout.packs.library import shipped_packs
from deploy.stack.installations import Embedded
from deploy.stack.process import CROPSCOUT

from ..helpers import upload
from .conftest import run_isolated


@pytest.mark.stack
def test_demo_and_serve_attempt_no_outside_connection(tmp_path):
    (tmp_path / "home").mkdir()
    run_isolated(__name__, tmp_path)
    for name in ("demo", "serve"):
        calls = (tmp_path / f"{name}.trace").read_text()
        assert "execve(" in calls  # so the trace did follow it
        assert not re.findall(r"(?:connect|send\w*)\(.*(?:AF_INET|nscd.*hosts).*", calls)
    assert list((tmp_path / "home").iterdir()) == []


def main(folder):
    for name in [name for name in os.environ if name == "CI" or "TELEMETRY" in name]:
        del os.environ[name]  # these would silence the libraries for us
    os.environ["HOME"] = str(folder / "home")
    watched = "execve,connect,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", f"trace={watched}", "-o"]
    demo = ["env", f"CROPSCOUT_DATA_DIR={folder / 'data'}", CROPSCOUT, "demo"]
    subprocess.run([*strace, folder / "demo.trace", *demo], check=True)

    server = Embedded()
    gateway = server.processes["gateway"]
    gateway.command = [*strace, folder / "serve.trace", *gateway.command]
    with server, server.client() as api:
        for pack in shipped_packs():
            api.get(f"{upload(api, pack=pack).headers['location']}/annotated").raise_for_status()
        psutil.Process(gateway.running.pid).children()[0].terminate()
        gateway.running.wait(30)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

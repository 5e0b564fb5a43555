"""The recipes' tiny packs take minutes, so they train on idle cores while other tests run."""

import os
import signal
import subprocess
import sys
import tempfile

import pytest

from .tiny_packs import ROOT

TRAINING = pytest.StashKey()


@pytest.hookimpl(trylast=True)  # once -k and -m have had their say
def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: "tiny_packs" in item.fixturenames)
    if items and "tiny_packs" in items[-1].fixturenames and not config.option.collectonly:
        folder, log = config.cache.mkdir("recipes"), tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [sys.executable, "-m", "tests.training.tiny_packs", folder]
        process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log, process_group=0)
        config.stash[TRAINING] = folder, process, log
        config.add_cleanup(lambda: stop(process, log))


def stop(process, log):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    log.close()


@pytest.fixture(scope="session")
def tiny_packs(pytestconfig):
    folder, process, log = pytestconfig.stash[TRAINING]
    if process.wait():
        log.seek(0)
        pytest.fail(log.read()[-5000:])
    return folder

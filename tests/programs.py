"""Programs that some tests need, and that the project's environment does not hold."""

import os
import shutil

import pytest


def require(*names):
    """Without one of them the test skips, except in CI."""
    if missing := [name for name in names if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")

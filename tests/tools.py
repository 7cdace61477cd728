"""Programs that only some machines have."""

import os
import shutil

import pytest


def require(missing):
    """CI installs them all, so there a missing one fails the test."""
    if missing:
        (pytest.fail if os.environ.get("PIPEC_REQUIRE_TOOLS") else pytest.skip)(f"needs {', '.join(missing)}")


def require_programs(*names):
    require([name for name in names if not shutil.which(name)])

import os
import tempfile
from pathlib import Path

import pytest

from pipec_runtime.files import copies


@pytest.fixture(autouse=True)
def without_reflinks(monkeypatch, tmp_path):
    """Hard links are the harder case, and the only sharing that `du` shows."""
    monkeypatch.setattr(copies, "_without_reflinks", devices := {tmp_path.stat().st_dev})
    return devices


@pytest.fixture
def other_file_system():
    """A folder that no hard link or rename reaches from the project's."""
    if not os.path.isdir("/dev/shm"):
        pytest.skip("there is no /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)

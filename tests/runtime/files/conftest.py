import os
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def other_file_system():
    """A folder that no hard link or rename reaches from the project's."""
    if not os.path.isdir("/dev/shm"):
        pytest.skip("there is no /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)

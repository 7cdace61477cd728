import pytest
from hypothesis import settings

from driving import Project

settings.register_profile("pipec", derandomize=True, deadline=None, database=None)
settings.load_profile("pipec")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, made current, with its own run store."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PIPEC_HOME", raising=False)
    monkeypatch.setenv("NO_COLOR", "1")
    made = Project(tmp_path)
    yield made
    made.end_processes()

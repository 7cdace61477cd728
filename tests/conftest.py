import io
import json
import os
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from driving import Project
from pipec.cli import main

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


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(project, capfd, monkeypatch):
    """The `pipec` command, called in this process."""

    def call(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        # `run` takes standard output over for the rest of its process.
        standard_output = os.dup(1)
        try:
            with pytest.raises(SystemExit) as ended:
                main(arguments)
        finally:
            os.dup2(standard_output, 1)
            os.close(standard_output)
        return Ended(ended.value.code, *capfd.readouterr())

    return call

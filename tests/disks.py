"""What tests of files look at: bytes on disk, bytes read, and what a tree holds."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from pipec_runtime.files import identity

MB = 1_000_000


def megabytes(path=".pipec"):
    """Of the files there, apart from the database."""
    folders = [str(each) for each in Path(path).iterdir() if each.is_dir()]
    lines = subprocess.check_output(["du", "-sk", *folders], text=True).splitlines()
    return sum(int(line.split()[0]) for line in lines) * 1024 // MB


def reused(run):
    assert run.status == "completed", run.error
    return {step.id for step in run.steps if step.reused}


def tree(top):
    """Each file's content and each link's text, by name."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in (*folders, *files)):
            content = f"-> {os.readlink(path)}" if path.is_symlink() else path.is_dir() or path.read_text()
            found[str(path.relative_to(top))] = content
    return found


@contextmanager
def counting_reads(monkeypatch):
    """Gives the list of the names of the files that are read for a digest."""
    names, read = [], identity._read
    with monkeypatch.context() as patch:
        patch.setattr(identity, "_read", lambda path, *rest: (names.append(Path(path).name), read(path, *rest))[1])
        yield names

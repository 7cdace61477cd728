"""Drive pipec as its users do: through files, the Python API and the command."""

import json
import signal
import subprocess
import sys
import time
from inspect import cleandoc
from pathlib import Path

import pytest

import pipec
import pipec.project

here = pipec.project.Project.at

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("pipec"))
needs_an_ascii_path = pytest.mark.skipif(
    not f"{ROOT}{sys.prefix}".isascii(), reason="Python held to ASCII cannot start from an install with this path"
)


class Project:
    def __init__(self, path):
        self.path = path
        self._processes = []

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, text):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(cleandoc(text) + "\n", encoding="utf-8")
        return path

    def lines(self, name):
        path = self / name
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def run(self, source=None, inputs=None, **options):
        """Run main.pipe in this process, which is far quicker than the command."""
        if source is not None:
            self.write("main.pipe", source)
        return pipec.run("main.pipe", inputs, **options)

    def command(self, *arguments, stdin=""):
        return subprocess.run(
            [COMMAND, *arguments], cwd=self.path, input=stdin, capture_output=True, encoding="utf-8", timeout=120
        )

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--json").stdout)

    def start(self, *arguments):
        process = subprocess.Popen(
            [COMMAND, *arguments],
            cwd=self.path,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            # A test runner started in the background ignores SIGINT, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._processes.append(process)
        return process

    def end_processes(self):
        for process in self._processes:
            process.kill()
            process.wait()
            process.stdout.close()


def fates(run):
    """Each step's status, or its reason if it was skipped."""
    return {step.id: step.reason if step.status == "skipped" else step.status for step in run.steps}


def until(condition, seconds=30):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")

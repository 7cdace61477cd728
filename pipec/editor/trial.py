"""The button "Try": running the pipeline or a test in a process of its own, with a store that is then thrown away.

Steps may change the folder, take signals or crash, so the server only starts `trial_worker` and reads its reports.
"""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import takewhile

from msgspec import Struct, json

_PARTING_SECONDS = 15


class Request(Struct):
    """`test` is the number of one of the file's tests. `inputs` are read as `-i` reads them."""

    file: str
    pipeline: str
    test: int | None
    inputs: dict[str, str]


class Step(Struct, tag=True):
    node: str
    id: str
    status: str
    error: str | None


class End(Struct, tag=True):
    status: str
    headline: str
    details: str = ""


class NodeStatus(Struct):
    """`steps` counts the node's steps by their status, and `error` is that of one that failed."""

    steps: dict[str, int]
    error: str | None


class Report(Struct):
    """`version` is that of the file which is tried."""

    version: str
    pipeline: str
    status: str
    headline: str
    details: str
    nodes: dict[str, NodeStatus]


class Trial:
    def __init__(self, request: Request, version: str, title: str) -> None:
        self._pipeline, self._version = request.pipeline, version
        self._end, self._lock = End("running", f"Trying {title}"), threading.Lock()
        self._steps: defaultdict[str, dict[str, Step]] = defaultdict(dict)
        reading, writing = os.pipe()
        command = [sys.executable, "-P", "-m", "pipec.editor.trial_worker", str(writing)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sys.stderr, pass_fds=[writing])
        os.close(writing)
        threading.Thread(target=self._follow, args=(request, reading), daemon=True).start()

    def report(self) -> Report:
        with self._lock:
            nodes = {name: _summed(list(steps.values())) for name, steps in self._steps.items()}
            end = self._end
        return Report(self._version, self._pipeline, end.status, end.headline, end.details, nodes)

    def stop(self) -> None:
        """As Ctrl-C stops a run."""
        self._process.terminate()
        try:
            self._process.wait(_PARTING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _follow(self, request: Request, descriptor: int) -> None:
        assert self._process.stdin
        with open(descriptor, "rb") as reports:
            with suppress(BrokenPipeError), self._process.stdin as requests:
                requests.write(json.encode(request))
            for line in takewhile(lambda line: line.endswith(b"\n"), reports):
                told = json.decode(line, type=Step | End)
                with self._lock:
                    if isinstance(told, End):
                        self._end = told
                        break
                    self._steps[told.node][told.id] = told
        status = self._process.wait()
        with self._lock:
            if self._end.status == "running" and status == -signal.SIGTERM:
                self._end = End("cancelled", "Stopped")
            elif self._end.status == "running":
                self._end = End("interrupted", f"The run's process ended with status {status}")


def _summed(steps: list[Step]) -> NodeStatus:
    return NodeStatus(Counter(each.status for each in steps), next((x.error for x in steps if x.error), None))

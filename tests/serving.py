"""A real `pipec serve` or `pipec edit` on loopback, and a client for it."""

import json
import os
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from driving import COMMAND, Project, until


class Reply(NamedTuple):
    status: int
    headers: object
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


class Server:
    """`address` is the printed one, and `url` is that without the token."""

    def __init__(self, project, process, token):
        self.project, self.process = project, process
        self.address = process.stdout.readline().strip()
        assert self.address, self.log
        self.url, _, printed = self.address.partition("#token=")
        self.token, self.port = token or printed, urlsplit(self.url).port

    @property
    def log(self):
        return (self.project / ".server.log").read_text(encoding="utf-8")

    def open(self, method, path, body=None, headers=None, **query):
        """A dict is sent as JSON, and a header of None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", "Connection": "close"} | (headers or {})
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(
            method,
            f"{path}?{urlencode(query)}" if query else path,
            json.dumps(body) if isinstance(body, dict) else body,
            {name: value for name, value in headers.items() if value is not None},
        )
        return connection.getresponse()

    def call(self, method, path, body=None, headers=None, **query):
        with self.open(method, f"/api{path}", body, headers, **query) as reply:
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path, **query):
        reply = self.call("GET", path, **query)
        assert reply.status == 200, reply.data
        return reply.json

    def post(self, path, body=None, **query):
        return self.call("POST", path, body, **query)

    def start(self, pipeline, **inputs):
        reply = self.post("/runs", {"pipeline": pipeline, "inputs": inputs})
        assert reply.status == 201, reply.data
        return reply.json["run_id"]

    def wait_for(self, run, status):
        until(lambda: self.get(f"/runs/{run}", steps="false")["status"] == status)
        return self.get(f"/runs/{run}", steps="false")


@contextmanager
def serving(folder, files=None, *arguments, command="serve", port=0, token=None):
    """Write `files` into the folder, and serve it, or what `arguments` name."""
    project = Project(folder)
    for name, text in (files or {}).items():
        project.write(name, text)
    environment = {name: value for name, value in os.environ.items() if name not in ("PIPEC_HOME", "PIPEC_TOKEN")}
    with (
        open(folder / ".server.log", "w") as log,
        subprocess.Popen(
            [COMMAND, command, *(arguments or ["."]), "--port", str(port)],
            cwd=folder,
            env=environment | ({"PIPEC_TOKEN": token} if token else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            encoding="utf-8",
        ) as process,
    ):
        try:
            yield Server(project, process, token)
        finally:
            process.kill()
            project.end_processes()

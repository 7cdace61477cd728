"""A server loses no event to a shortage, keeps its limits when requests overlap, and leaves a sound store."""

import os
import resource
import socket
import stat
import time
from contextlib import ExitStack, suppress

import pytest

import pipec
from driving import until
from pipec.server.routes.uploads import MAX_UPLOADS_BYTES
from serving import serving

KEY = "k3Y-of-the-hook"
SOURCE = """
    task Note(word: Text) -> (copy: File) { shell 'echo "$word" | tee -a log > "$copy"' idempotent cache }
    pipeline Log(word: Text) { use Note(word) }
    pipeline Doomed { use Refuse }
    task Refuse { fail "no" }
    on webhook "w" secret "HOOK_KEY" key event.data run Log with word = event.data
    on file "in/*" settle 50ms run Log with word = event.data.name()
    on failed Doomed run Log with word = "failed"
    task Private(word: Text) { shell "true" secret "HOOK_KEY" }
    pipeline Guarded(word: Text) { use Private(word) }
    on message "m" run Guarded with word = event.data
"""


@pytest.fixture
def server(project, monkeypatch):
    monkeypatch.setenv("HOOK_KEY", KEY)
    before = os.umask(0o002)
    with serving(project.path, {"main.pipe": SOURCE}) as server:
        yield server
    os.umask(before)


def send(server):
    with server.open("POST", "/hooks/w", '"hook"', {"Authorization": f"Bearer {KEY}"}) as reply:
        return reply.status


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux changes another process's limits")
@pytest.mark.parametrize("limit", [resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE], ids=["descriptors", "disk"])
def test_events_wait_out_a_shortage(project, server, limit):
    server.get("/runs")
    usual = resource.prlimit(server.process.pid, limit)
    resource.prlimit(server.process.pid, limit, (3 if limit == resource.RLIMIT_NOFILE else 4096, usual[1]))
    project.write("in/file", "x")
    project.run(pipeline="Doomed")
    if limit == resource.RLIMIT_FSIZE:
        assert send(server) == 503
    time.sleep(1.5)
    resource.prlimit(server.process.pid, limit, usual)
    assert send(server) == 202
    until(lambda: [run.status for run in pipec.runs("Log")] == ["completed"] * 3)
    assert sorted(project.lines("log")) == ["failed", "file", "hook"]
    assert "Traceback" not in server.log and len(server.log.splitlines()) < 30, server.log


def test_uploads_that_overlap_share_the_room_that_is_left(project, server):
    os.truncate(project.write(".pipec/uploads/old/sparse", ""), MAX_UPLOADS_BYTES - 1000)
    head = f"POST /api/uploads?name=a HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(3)]
        for client in clients:
            client.sendall(f"{head}Content-Length: 900\r\n\r\n".encode())
        server.get("/runs")
        for client in clients:
            with suppress(OSError):
                client.sendall(bytes(900))
        assert sorted(client.recv(12)[-3:] for client in clients) == [b"201", b"413", b"413"]


def test_the_store_follows_the_umask(project, server):
    assert server.post("/uploads", b"x", name="a").status == 201 and send(server) == 202
    until(lambda: pipec.runs(status="completed"))
    assert [str(path) for path in (project / ".pipec").rglob("*") if not path.lstat().st_mode & stat.S_IWGRP] == []


def test_a_message_with_a_secret_never_reaches_the_disk(project, server):
    assert [each.status for each in pipec.message("m", KEY)] == ["refused"]
    assert not any(KEY.encode() in path.read_bytes() for path in (project / ".pipec").rglob("*") if path.is_file())

"""Webhooks, histories, health, metrics and slow clients, through a real server."""

import socket
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from driving import until
from pipec.server.connections import Listener
from pipec_runtime.triggers.webhooks import MAX_WEBHOOK_BYTES
from serving import serving

KEY = "k3Y-of-the-hook"
SOURCE = """
    task Await(n: Int) { wait "go" key "same" }
    pipeline Hold(n: Int) { use input -> Await }
    on webhook "w" secret "HOOK_KEY" when event.data.n > 0 run Hold with n = event.data.n overlap parallel
    on webhook "unset" secret "NO_SUCH_KEY" run Hold with n = 1
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOOK_KEY", KEY)
        with serving(tmp_path_factory.mktemp("monitored"), {"main.pipe": SOURCE}) as made:
            yield made


def hook(server, body, key=KEY, **headers):
    with server.open("POST", "/hooks/w?from=shop", body, {"Authorization": f"Bearer {key}"} | headers) as reply:
        return reply.status


def test_a_webhook_takes_only_its_own_secret_and_opens_nothing_else(server):
    assert hook(server, {"n": 0}, server.token) == 401
    assert server.call("GET", "/metrics", headers={"Authorization": f"Bearer {KEY}"}).status == 401
    assert hook(server, b"n=1") == 422
    assert hook(server, b"", **{"Content-Length": str(MAX_WEBHOOK_BYTES + 1)}) == 413


def test_a_trigger_that_is_off_has_its_sender_try_again(server):
    server.call("PUT", "/triggers", {"file": "main.pipe", "on": False, "line": 3})
    listed = server.get("/pipelines")["files"][0]["triggers"]
    assert hook(server, {"n": 0}) == 503
    server.call("PUT", "/triggers", {"file": "main.pipe", "on": True})
    assert [(each["on"], "NO_SUCH_KEY" in str(each["problem"])) for each in listed] == [(False, False), (True, True)]


def test_events_show_in_the_history_and_the_metrics_and_a_signal_finds_its_run(server):
    def history():
        return server.get("/triggers/history", file="main.pipe", line=3)["firings"]

    assert [hook(server, {"n": n}) for n in (0, 1, 2)] == [202] * 3
    until(lambda: [each["run_status"] or each["status"] for each in history()] == ["waiting", "waiting", "ignored"])
    later = history()[0]["run_id"]
    signal = {"name": "go", "run": later, "step": "Await", "by": "Ada"}
    assert server.post("/signals", signal).json["run"]["run_id"] == later
    server.wait_for(later, "completed")
    assert server.get(f"/runs/{later}")["steps"][0]["replied_by"] == "Ada (api)"
    assert server.post("/signals", signal).refusal == (409, "ask_closed")

    families = text_string_to_metric_families(server.call("GET", "/metrics").data.decode())
    found = {(each.name, each.labels.get("status")): each.value for f in families for each in f.samples if each.value}
    assert found["pipec_runs", "waiting"] == found["pipec_runs", "completed"] == 1
    assert (found["pipec_trigger_events_total", "started"], found["pipec_trigger_events_total", "ignored"]) == (2, 1)


def test_health_needs_no_token_and_follows_the_store(server):
    def health(method="GET"):
        with server.open(method, "/healthz", headers={"Authorization": None}) as reply:
            return reply.status, reply.read()

    assert health() == (200, b'{"ok":true}')
    assert health("HEAD") == (200, b"")
    store = server.project / ".pipec/runs.sqlite"
    store.rename(server.project / ".aside")
    store.write_text("no database")
    until(lambda: health() == (503, b'{"ok":false}'))


def test_slow_clients_give_way(monkeypatch):
    monkeypatch.setattr("pipec.server.connections.MAX_CONNECTIONS", 4)
    monkeypatch.setattr("pipec.server.connections._CROWDED_SECONDS", 0.0)
    with Listener("127.0.0.1", 0, (log := []).append) as listener:
        clients = [socket.create_connection(listener.getsockname()) for _ in range(5)]
        accepted = [listener.accept()[0] for _ in range(4)]
        time.sleep(0.01)
        for _ in range(2):
            with pytest.raises(BlockingIOError):
                listener.accept()
        assert accepted[0].recv(1) == b"" and len(log) == 1
        accepted[0].close()
        for each in (*clients, *accepted, listener.accept()[0]):
            each.close()

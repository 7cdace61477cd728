"""Each route, through a real server."""

import signal
import sys

import pytest
from jsonschema import Draft202012Validator

from driving import here, until
from pipec.api.state import write_state
from pipec.cli.serve import serve
from serving import serving

SOURCE = """
    persistent state level: Int = 0
    task Approve(n: Int) -> Bool { ask "Pay {{ n }}?" }
    pipeline Pay(n: Int) -> Bool { use input -> Approve use Approve -> output }
    task Await -> Int { wait "go" }
    pipeline Patient -> Int { use Await -> output }
    task Hold { shell 'until [ -e open ]; do sleep 0.05; done; echo through > through' }
    pipeline Held { use Hold }
    task Picky { shell 'echo "naïve <b>"; test -e mended || exit 1' }
    pipeline Fussy { use Picky }
    task Invert(n: Int) -> Int { return 12 / n }
    map Each(numbers: List<Int>) -> List<Int> {}
    pipeline Inverses(numbers: List<Int>) -> List<Int> {
        use input -> Each use Each.item -> Invert use Invert -> Each.end use Each.done -> output
    }
    on message "pay" run Pay with n = event.data overlap parallel
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served é"), {"main.pipe": SOURCE}) as made:
        yield made


def next_event(stream):
    return next(line for line in stream if line.startswith(b"event:")).split()[1].decode()


def test_pipelines_have_ports_a_graph_and_a_picture(server):
    (file,) = server.get("/pipelines")["files"]
    assert (file["file"], file["stale"], len(file["triggers"])) == ("main.pipe", False, 1)
    assert file["pipelines"][0]["inputs"] == {"n": {"type": "Int"}}
    assert server.get("/pipelines/Pay/graph")["folder"] == "."
    assert 'data-node="Approve"' in server.get("/pipelines/Pay/picture")["svg"]


def test_a_question_is_answered_once(server):
    run = server.start("Pay", n=5)
    assert server.wait_for(run, "waiting")["started_by"] == "api"
    assert [(ask["text"], ask["type"]) for ask in server.get("/asks", run=run)["asks"]] == [("Pay 5?", "Bool")]
    assert server.post(f"/runs/{run}/answer", {"value": "yes"}).refusal == (422, "input_invalid")
    assert server.post(f"/runs/{run}/answer", {"step": "Approve", "value": True}).status == 200
    assert server.wait_for(run, "completed")["outputs"] == {"value": True}
    assert server.post(f"/runs/{run}/answer", {"value": True}).refusal == (409, "ask_closed")
    assert server.get(f"/runs/{run}") == server.project.json("runs", "show", run)


def test_a_stopped_run_resumes_and_takes_its_signal(server):
    assert server.post("/signals", {"name": "go"}).json["status"] == "nobody_waits"
    run = server.start("Patient")
    server.wait_for(run, "waiting")
    server.post(f"/runs/{run}/stop")
    server.wait_for(run, "cancelled")
    server.post(f"/runs/{run}/resume")
    server.wait_for(run, "waiting")
    assert server.post("/signals", {"name": "go", "data": 7}).json["status"] == "delivered"
    assert server.wait_for(run, "completed")["outputs"] == {"value": 7}


def test_a_failed_run_is_read_retried_kept_and_cleared(server):
    run = server.start("Fussy")
    server.wait_for(run, "failed")
    until(lambda: f"the run {run} of `Fussy` failed at `Picky`" in server.log)
    assert server.get(f"/runs/{run}/log", step="Picky") == {"text": "naïve <b>\n", "next_offset": 11, "size": 11}
    assert server.get(f"/runs/{run}/log", step="Picky", offset=-4)["text"] == "<b>\n"
    assert server.post(f"/runs/{run}/resume").refusal == (409, "resume_not_allowed")
    server.project.write("mended", "")
    server.post(f"/runs/{run}/retry")
    server.wait_for(run, "completed")
    assert server.post(f"/runs/{run}/keep").json == {"run_id": run, "kept": True}
    server.post(f"/runs/{run}/keep", {"keep": False})
    until(lambda: server.call("DELETE", f"/runs/{run}").json.get("cleared") == [run])
    assert server.call("GET", f"/runs/{run}").refusal == (404, "run_not_found")


def test_a_loop_is_read_in_pages(server):
    run = server.start("Inverses", numbers=[1] * 11 + [0])
    server.wait_for(run, "failed")
    assert [step["id"] for step in server.get(f"/runs/{run}/steps")["steps"]] == ["Each"]
    assert server.get(f"/runs/{run}/nodes")["nodes"] == {
        "Each": {"failed": 1},
        "Invert": {"completed": 11, "failed": 1},
    }
    page = server.get(f"/runs/{run}/passes", loop="Each", offset=9, limit=2)
    assert ([each["id"] for each in page["passes"]], page["total"]) == (["Each[9]", "Each[10]"], 12)
    failed = server.get(f"/runs/{run}/passes", loop="Each", status="failed")["passes"]
    assert [(each["id"], each["number"], each["status"]) for each in failed] == [("Each[11]", 11, "failed")]
    assert [step["result"] for step in server.get(f"/runs/{run}/steps", scope="Each[1]")["steps"]] == [{"value": 12}]
    assert server.get(f"/runs/{run}/step", step="Each[11]/Invert")["arguments"] == {"n": 0}
    assert server.call("GET", f"/runs/{run}/step", step="Nope").refusal == (422, "input_invalid")
    later = server.start("Inverses", numbers=[])
    for query, wanted in (({"limit": 1}, later), ({"before": later}, run), ({"status": "failed"}, run)):
        assert [each["run_id"] for each in server.get("/runs", pipeline="Inverses", **query)["runs"]] == [wanted]


def test_state_is_set_and_reset(server):
    assignment = {"file": "main.pipe", "name": "level"}
    assert server.call("PUT", "/state", assignment | {"value": "3"}).refusal == (422, "input_invalid")
    server.call("PUT", "/state", assignment | {"value": 3})
    assert server.get("/state")["files"][0]["variables"][0]["value"] == 3
    assert server.call("DELETE", "/state", file="main.pipe", nmae="other").refusal == (422, "input_invalid")
    assert server.call("DELETE", "/state", **assignment).json == {"reset": ["level"]}


def test_streams_tell_of_state_and_of_the_run_that_a_message_starts(server, monkeypatch):
    monkeypatch.chdir(server.project.path)
    with server.open("GET", "/api/events") as stream:
        assert [next_event(stream) for _ in range(3)] == ["pipelines", "runs", "state"]
        write_state(here(), server.project / "main.pipe", "level", lambda _: 4)
        while next_event(stream) != "state":
            pass
        assert server.post("/messages", {"name": "pay", "data": 99}).status == 200
        assert next_event(stream) == "runs"
    until(lambda: "Pay 99?" in [ask["text"] for ask in server.get("/asks")["asks"]])


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"\xff", b"[" * 10**5, {"pipeline": 1}, {"pipeline": "Held", "input": {}}]
)
def test_a_malformed_body_is_refused(server, body):
    assert server.post("/runs", body).refusal == (422, "input_invalid")


def test_unknown_routes_and_bad_queries_are_refused(server):
    assert server.call("GET", "/nope").refusal == server.call("PATCH", "/runs").refusal == (404, "not_found")
    assert server.call("GET", "/runs", limit=0).refusal == (422, "input_invalid")


def test_replies_fit_the_openapi_document(server):
    document = server.get("/openapi.json")
    assert document["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    assert document["components"]["schemas"]["Start"]["required"] == ["pipeline"]
    assert [each["name"] for each in document["paths"]["/api/runs/{run}"]["get"]["parameters"]] == ["run", "steps"]
    assert not [name for name in document["components"]["schemas"] if "pipec" in name]
    for path in ("/pipelines", "/runs", "/asks", "/state", "/space"):
        schema = document["paths"][f"/api{path}"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        validator = Draft202012Validator(schema | {"components": document["components"]})
        validator.validate(server.get(path))
        assert not validator.is_valid({})


def test_a_busy_port_is_refused(server, project):
    project.write("main.pipe", SOURCE)
    done = project.command("serve", ".", "--port", str(server.port))
    assert (done.returncode, "already in use" in done.stderr) == (2, True)


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(SystemExit):
        serve([])
    assert "pip install '.[serve]'" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_server_but_not_its_runs(tmp_path, number):
    with serving(tmp_path, {"main.pipe": SOURCE}) as server, server.open("GET", "/api/events"):
        server.start("Held")
        server.process.send_signal(number)
        try:
            assert server.process.wait(30) == 0
        finally:
            server.project.write("open", "")
        until(lambda: server.project.lines("through"))
        assert "Traceback" not in server.log

"""What a request cannot do, with a test for each rule."""

from contextlib import ExitStack

import pytest

from driving import until
from pipec.server.routes.events import MOST_STREAMS
from pipec.server.routes.uploads import MAX_UPLOAD_BYTES
from pipec.server.routing import MAX_BODY_BYTES
from pipec_model.values.data import MAX_CONTAINERS
from serving import serving

TOKEN = "a-token-for-tests"
SOURCE = """
    type Parcel { files: List<File> }
    persistent state chosen: List<File> = []
    task Read(file: File) -> Text { shell 'cat "$file"' }
    pipeline Show(file: File) -> Text { use input -> Read use Read -> output }
    task Take(parcel: Parcel?, folder: Dir?) -> Int { return 1 }
    pipeline Nested(parcel: Parcel?, folder: Dir?) { use input.parcel -> Take.parcel use input.folder -> Take.folder }
    task Choose -> File { ask "Which?" }
    pipeline Asking -> File { use Choose -> output }
    task Await -> File { wait "file" }
    pipeline Waiting -> File { use Await -> output }
    task Token -> Text { shell 'echo "${PIPEC_TOKEN-unset}"' }
    pipeline Environment -> Text { use Token -> output }
    task Make -> (page: File = "page.html") {
        shell 'echo "<script>" > "$page"; ln -s "$PWD/private.txt" "$(dirname "$page")/link"'
    }
    pipeline Making { use Make }
    on message "show" run Show with file = event.data.path
"""
FILES = {
    "served/main.pipe": SOURCE,
    "served/data/note.txt": "hello",
    "served/.env": "KEY=1",
    "served/linked/plain.txt": "",
    "served-not/near.txt": "",
    "private.txt": "private",
    "other.pipe": 'task Q -> Bool { ask "?" } task W { wait "other" } pipeline Asking { use Q use W }',
}
REFUSED = (422, "input_invalid")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with serving(folder, FILES, "served", "--public-host", "pipes.example", token=TOKEN) as made:
        (folder / "served/linked/out").symlink_to(folder / "private.txt")
        yield made


def is_out_of_reach(reply):
    return reply.refusal == REFUSED and "out of reach" in reply.json["error"]["message"]


def test_it_listens_on_loopback_and_never_prints_a_given_token(server):
    assert server.address == f"http://127.0.0.1:{server.port}/"
    assert TOKEN not in server.log


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", f"Basic {TOKEN}", "Bearer é"])
@pytest.mark.parametrize("path", ["/runs", "/events", "/openapi.json", "/nope"])
def test_every_route_needs_the_token_in_its_header(server, path, header):
    assert server.call("GET", path, headers={"Authorization": header}, token=TOKEN).refusal == (401, "token_invalid")


def test_steps_do_not_get_the_token(server):
    assert server.wait_for(server.start("Environment"), "completed")["outputs"] == {"value": "unset"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "pipes.example", "Origin": "https://pipes.example"}, 200),
        ({"Origin": "https://pipes.example"}, 200),
    ],
)
def test_other_hosts_and_origins_are_refused(server, headers, status):
    assert server.call("GET", "/runs", headers=headers).status == status


def test_the_page_needs_no_token_and_runs_only_its_own_script(server):
    with server.open("GET", "/", headers={"Authorization": None}) as reply:
        assert reply.status == 200
        assert "script-src 'self';" in reply.headers["Content-Security-Policy"]


def test_only_served_files_and_their_runs_are_reached(server):
    assert server.post("/runs", {"pipeline": "Asking", "file": "other.pipe"}).refusal == REFUSED
    assert server.post("/runs", {"pipeline": "Asking", "source": "pipeline Asking {}"}).refusal == REFUSED
    assert server.post("/fire", {"pipeline": "Asking", "file": "other.pipe"}).refusal == REFUSED
    assert server.call("PUT", "/triggers", {"file": "other.pipe", "on": True}).refusal == REFUSED
    assert server.call("DELETE", "/state", file="other.pipe").refusal == REFUSED
    run = server.project.json("run", "other.pipe")["run_id"]
    for action in ("resume", "retry", "stop", "answer"):
        assert "not served" in server.post(f"/runs/{run}/{action}").json["error"]["message"]
    assert server.post("/signals", {"name": "other"}).refusal == (409, "resume_not_allowed")
    assert server.get("/asks", run=run)["asks"] == []


@pytest.mark.parametrize(
    "path",
    [
        "private.txt",
        "absent",
        "served/../private.txt",
        "served/linked/out",
        "served/.env",
        "served-not/near.txt",
        "a\0",
    ],
)
def test_a_file_out_of_reach_is_refused_wherever_it_enters(server, path):
    assert is_out_of_reach(server.post("/runs", {"pipeline": "Show", "inputs": {"file": path}}))
    assert is_out_of_reach(server.post("/runs", {"pipeline": "Nested", "inputs": {"parcel": {"files": [path]}}}))
    assert is_out_of_reach(server.post("/signals", {"name": "file", "data": path, "keep": True}))
    for route, body in {
        "/messages": {"name": "show"},
        "/fire": {"file": "served/main.pipe", "pipeline": "Show"},
    }.items():
        (firing,) = server.post(route, body | {"data": {"path": path}}).json["firings"]
        assert firing["status"] == "refused" and "out of reach" in firing["reason"]
    assert is_out_of_reach(
        server.call("PUT", "/state", {"file": "served/main.pipe", "name": "chosen", "value": [path]})
    )


def test_replies_to_waiting_runs_are_confined(server):
    asking, waiting = server.start("Asking"), server.start("Waiting")
    for run in (asking, waiting):
        server.wait_for(run, "waiting")
    assert is_out_of_reach(server.post(f"/runs/{asking}/answer", {"value": "private.txt"}))
    assert is_out_of_reach(server.post("/signals", {"name": "file", "data": "private.txt"}))
    assert server.post(f"/runs/{asking}/answer", {"value": "served/data/note.txt"}).status == 200


def test_a_folder_may_hold_nothing_out_of_reach(server):
    for folder in ("served", "served/linked", ".pipec"):
        assert is_out_of_reach(server.post("/runs", {"pipeline": "Nested", "inputs": {"folder": folder}}))
    assert server.post("/runs", {"pipeline": "Nested", "inputs": {"folder": "served/data"}}).status == 201


def test_an_upload_is_an_input_and_stays_in_its_folder(server):
    path = server.post("/uploads", b"sent", name="é x.txt").json["path"]
    assert server.wait_for(server.start("Show", file=path), "completed")["outputs"] == {"value": "sent"}
    for name in ("../x", "..", "", "a\0", "x" * 300):
        assert server.post("/uploads", b"", name=name).refusal == REFUSED


def test_downloads_are_inert_and_stay_in_the_run(server):
    run = server.start("Making")
    server.wait_for(run, "completed")
    assert [each["name"] for each in server.get(f"/runs/{run}/step", step="Make")["files"]] == ["page.html"]
    reply = server.call("GET", f"/runs/{run}/file", step="Make", name="page.html")
    assert (reply.data, reply.headers["X-Content-Type-Options"]) == (b"<script>\n", "nosniff")
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert reply.headers["Content-Security-Policy"].startswith("sandbox")
    for name in ("link", "../../../runs.sqlite", str(server.project / "private.txt"), "", "\0"):
        assert server.call("GET", f"/runs/{run}/file", step="Make", name=name).refusal == (404, "not_found")


def test_bodies_and_uploads_have_limits(server):
    assert server.post("/runs", iter([b" " * MAX_BODY_BYTES, b" "])).refusal == (413, "too_large")
    lists = b'{"pipeline": "Main", "inputs": {"x": [' + b"[]," * MAX_CONTAINERS + b"0]}}"
    assert b"objects and lists" in server.post("/runs", iter([lists])).data
    claim = {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}
    assert server.call("POST", "/uploads", headers=claim, name="large").refusal == (413, "too_large")
    assert not list(server.project.path.glob(".pipec/uploads/*/large"))


def test_open_streams_have_a_limit(server):
    def status(held):
        return held.enter_context(server.open("GET", "/api/events")).status

    with ExitStack() as held:
        assert [status(held) for _ in range(MOST_STREAMS + 1)] == [200] * MOST_STREAMS + [503]
    with ExitStack() as held:
        until(lambda: status(held) == 200)

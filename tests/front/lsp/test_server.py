"""`pipec lsp` as an editor meets it. The tests share one server, and each closes what it opened."""

import json
import subprocess
import sys
import threading

import pytest

CAPABILITIES = {
    "textDocument": {
        "completion": {"completionItem": {"snippetSupport": True}},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    }
}


class Client:
    def __init__(self, server):
        self.server = server
        self.count = 0
        self.opened = set()

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n".encode() + body)
        self.server.stdin.flush()

    def messages(self):
        while length := self.server.stdout.readline():
            while self.server.stdout.readline().strip():
                pass
            yield json.loads(self.server.stdout.read(int(length.split(b":")[1])))

    def request(self, method, params):
        self.count += 1
        self.send(method, params, id=self.count)
        reply = next(message for message in self.messages() if message.get("id") == self.count)
        return reply.get("error") or reply["result"]

    def ask(self, feature, uri, at=None, **params):
        if at:
            params["position"] = {"line": at[0], "character": at[1]}
        return self.request(f"textDocument/{feature}", {"textDocument": {"uri": uri}, **params})

    def open(self, uri, text, language="pipe"):
        self.opened.add(uri)
        self.send(
            "textDocument/didOpen", {"textDocument": {"uri": uri, "languageId": language, "version": 1, "text": text}}
        )
        return uri

    def close(self, uri):
        self.opened.remove(uri)
        self.send("textDocument/didClose", {"textDocument": {"uri": uri}})

    def diagnostics(self, uri):
        published = (each["params"] for each in self.messages() if each.get("method", "").endswith("Diagnostics"))
        return next(each["diagnostics"] for each in published if each["uri"] == uri)

    def codes(self, uri):
        return [found["code"] for found in self.diagnostics(uri)]


@pytest.fixture(scope="module")
def shared_client():
    with subprocess.Popen(
        [sys.executable, "-m", "pipec", "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        watchdog = threading.Timer(90, server.kill)
        watchdog.start()
        try:
            client = Client(server)
            client.request("initialize", {"processId": None, "rootUri": None, "capabilities": CAPABILITIES})
            client.send("initialized", {})
            yield client
            client.request("shutdown", None)
            client.send("exit", None)
            server.stdin.close()
            assert server.wait() == 0
        finally:
            watchdog.cancel()
            server.kill()


@pytest.fixture
def client(shared_client):
    yield shared_client
    for uri in list(shared_client.opened):
        shared_client.close(uri)


@pytest.fixture
def main(tmp_path):
    return (tmp_path / "main.pipe").as_uri()


def between(start, end):
    return {"start": {"line": start[0], "character": start[1]}, "end": {"line": end[0], "character": end[1]}}


def test_another_editor_gets_what_it_asks_for_and_every_request_an_answer(tmp_path):
    capabilities = {
        "general": {"positionEncodings": ["utf-8"]},
        "workspace": {"workspaceEdit": {"documentChanges": True}},
    }
    uri = f"file://localhost{tmp_path}/%FF.pipe"
    (tmp_path / "lib.pipe").write_text("task B {}")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["timeout", "60", sys.executable, "-m", "pipec", "lsp"], **pipes) as server:
        client = Client(server)
        assert client.ask("hover", uri, (0, 0))["code"] == -32002
        client.request("initialize", {"capabilities": capabilities})
        assert client.codes(client.open(uri, 'import B from "lib.pipe"\rtask A(t: Text = "é", n: Int) {}')) == []
        assert client.ask("hover", uri, (1, 23)) == {
            "contents": {"kind": "plaintext", "value": "n: Int"},
            "range": between((1, 23), (1, 24)),
        }
        assert [each.get("containerName") for each in client.ask("documentSymbol", uri)] == [None, "A", "A"]
        changes = client.ask("rename", uri, (0, 7), newName="C")["documentChanges"]
        assert {each["textDocument"]["uri"]: each["textDocument"]["version"] for each in changes} == {
            uri: 1,
            (tmp_path / "lib.pipe").as_uri(): None,
        }
        assert client.ask("prepareRename", uri, (0, 0))["code"] == -32803
        assert client.ask("hover", uri)["code"] == -32602
        client.request("shutdown", None)
        assert client.ask("hover", uri, (0, 0))["code"] == -32600
        client.send("exit", None)
        assert (server.wait(), b"no node" in server.stderr.read()) == (0, False)


def test_an_exit_with_no_shutdown_fails():
    assert subprocess.run([sys.executable, "-m", "pipec", "lsp"], input=b"", timeout=60).returncode == 1


def test_positions_count_utf16_units_and_only_real_line_ends(client, tmp_path):
    uri = tmp_path.as_uri() + "/caf%c3%a9%20%231.pipe"
    client.open(uri, '\ufefftask A {}\r\ntask B { shell "\f\u2028𝄞" } pipeline P { use A; use Zed }\r\n')
    assert [found["range"] for found in client.diagnostics(uri)] == [between((1, 48), (1, 51))]
    assert client.ask("definition", uri, (1, 41)) == {"uri": uri, "range": between((0, 6), (0, 7))}
    assert client.ask("hover", uri, (99, 99)) is None


def test_a_buffer_with_no_file_is_checked(client):
    assert client.codes(client.open("untitled:Untitled-1", "pipeline P { use A }")) == ["T0002"]
    client.close("untitled:Untitled-1")
    assert client.codes("untitled:Untitled-1") == []


def test_an_unsaved_import_stands_in_for_its_file(client, main, tmp_path):
    library = tmp_path / "lib.pipe"
    library.write_text("task A {}")
    assert client.codes(client.open(main, 'import B from "lib.pipe"')) == ["S0008"]
    client.open(library.as_uri(), "task B {}")
    assert client.codes(main) == []
    client.close(library.as_uri())
    assert client.codes(main) == ["S0008"]


def test_a_template_is_followed_on_disk(client, main, tmp_path):
    template = tmp_path / "page.j2"
    template.write_text("{{ missing }}")
    client.open(main, 'task A -> Text { template from "page.j2" }')
    assert client.codes(template.as_uri()) == ["S0003"]
    assert client.ask("definition", main, (0, 34))["uri"] == template.as_uri()
    template.write_text("fine")
    assert client.codes(template.as_uri()) == []


def test_a_python_function_is_read_and_never_run(client, main, tmp_path):
    module = tmp_path / "work.py"
    module.write_text('open(__file__ + ".ran", "w")\ndef go(n: int):\n    "Goes on."\n')
    assert client.codes(client.open(main, 'task A(n: Int) { python from "work:go" }')) == []
    assert client.ask("definition", main, (0, 36)) == {"uri": module.as_uri(), "range": between((1, 4), (1, 6))}
    assert client.ask("hover", main, (0, 36))["contents"]["value"] == "```python\ndef go(n: int)\n```\n\nGoes on."
    client.open(module.as_uri(), "def other(): ...", "python")
    assert client.codes(main) == ["S0006"]
    assert list(tmp_path.iterdir()) == [module]


def test_rename_and_references_reach_files_that_are_not_open(client, main, tmp_path):
    user = tmp_path / "user.pipe"
    user.write_text('import A from "main.pipe"')
    client.open(main, "task A {}")
    found = client.ask("references", main, (0, 5), context={"includeDeclaration": False})
    assert found == [{"uri": user.as_uri(), "range": between((0, 7), (0, 8))}]
    assert client.ask("prepareRename", main, (0, 6)) == between((0, 5), (0, 6))
    assert set(client.ask("rename", main, (0, 5), newName="B")["changes"]) == {main, user.as_uri()}
    assert "reserved" in client.ask("rename", main, (0, 5), newName="input")["message"]


def test_formatting_keeps_the_line_ends(client, main):
    client.open(main, "task   A {}\r\n")
    edits = client.ask("formatting", main, options={"tabSize": 4, "insertSpaces": True})
    assert edits == [{"range": between((0, 0), (1, 0)), "newText": "task A {}\r\n"}]


def test_outline_hints_completion_and_actions(client, main):
    client.open(main, "task A(n: Int) {}\npipeline P(n: Int) {\n    use input -> A\n}\n")
    symbols = client.ask("documentSymbol", main)
    assert [(each["name"], each["children"][0]["name"]) for each in symbols] == [("A", "n"), ("P", "n")]
    hints = client.ask("inlayHint", main, range=between((0, 0), (4, 0)))
    assert [(hint["position"]["character"], hint["label"]) for hint in hints] == [(13, ".n"), (18, ".n")]
    assert any(item.get("insertTextFormat") == 2 for item in client.ask("completion", main, (4, 0)))
    assert client.ask("completion", main, (2, 16))[0]["insertText"] == " A"
    actions = client.ask("codeAction", main, range=between((2, 4), (2, 18)), context={"diagnostics": []})
    assert "parallel {" in actions[0]["edit"]["changes"][main][0]["newText"]


def test_a_quick_fix(client, main):
    (found,) = client.diagnostics(client.open(main, "task Load {} pipeline P { use Laod }"))
    action, *others = client.ask("codeAction", main, range=found["range"], context={"diagnostics": [found]})
    assert action["isPreferred"] and [each["isPreferred"] for each in others] == [False, False]
    assert action["edit"]["changes"] == {main: [{"range": found["range"], "newText": "Load"}]}


def test_signature_help_folding_and_parameter_hints(client, main):
    client.open(main, "task A(min: Int, n: Int) {}\npipeline P {\n    use A(1, 2)\n}\n")
    shown = client.ask("signatureHelp", main, (2, 13))
    assert shown["signatures"][0]["parameters"][shown["activeParameter"]]["label"] == "n: Int"
    assert client.ask("signatureHelp", main, (2, 3)) is None
    assert client.ask("foldingRange", main) == [{"startLine": 1, "endLine": 2}]
    assert [hint["label"] for hint in client.ask("inlayHint", main, range=between((0, 0), (4, 0)))] == ["min =", "n ="]


def test_a_completion_in_a_string_says_what_it_replaces(client, main, tmp_path):
    (tmp_path / "my-tasks.pipe").write_text("")
    client.open(main, 'import A from "./my-"\ntask T(n:')
    (item,) = client.ask("completion", main, (0, 20))
    assert item["textEdit"] == {"range": between((0, 17), (0, 20)), "newText": "my-tasks.pipe"}
    assert client.ask("completion", main, (1, 9), context={"triggerKind": 2, "triggerCharacter": ":"}) == []


def test_a_rename_goes_by_the_unsaved_text_of_a_template(client, main, tmp_path):
    template = tmp_path / "letter.j2"
    template.write_text("{{ name }}")
    client.open(template.as_uri(), "Dear\n{{ name }}", "jinja")
    client.open(main, 'task A(name: Text) -> Text { template from "letter.j2" }')
    changes = client.ask("rename", main, (0, 8), newName="who")["changes"]
    assert changes[template.as_uri()] == [{"range": between((1, 3), (1, 7)), "newText": "who"}]

"""Just enough of an editor to time `pipec lsp` over its real pipes."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from benchmarks.measure import PIPEC


class Editor:
    """Has one file open."""

    def __init__(self, to_server: IO[bytes], from_server: IO[bytes], file: Path) -> None:
        self._to_server, self._from_server = to_server, from_server
        self._uri, self._version = file.as_uri(), 0
        self._text = file.read_text(encoding="utf-8")
        self._send("initialize", {"processId": None, "rootUri": file.parent.as_uri(), "capabilities": {}}, id=0)
        while self._receive().get("id") != 0:
            pass
        self._send("initialized", {})
        document = {"uri": self._uri, "languageId": "pipe", "version": 0, "text": self._text}
        self._send("textDocument/didOpen", {"textDocument": document})
        self._diagnostics()

    def replace(self, old: str, new: str) -> tuple[float, list[Any]]:
        """Gives the seconds until the diagnostics came, and those. The server asks for whole texts."""
        self._text = self._text.replace(old, new, 1)
        self._version += 1
        document = {"uri": self._uri, "version": self._version}
        started = time.perf_counter()
        self._send("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": self._text}]})
        diagnostics = self._diagnostics()
        return time.perf_counter() - started, diagnostics

    def _diagnostics(self) -> list[Any]:
        while (message := self._receive()).get("method") != "textDocument/publishDiagnostics":
            pass
        return list(message["params"]["diagnostics"])

    def _send(self, method: str, params: dict[str, Any], **rest: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **rest}).encode()
        self._to_server.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._to_server.flush()

    def _receive(self) -> dict[str, Any]:
        headers = {}
        while line := self._from_server.readline().strip():
            name, _, value = line.partition(b":")
            headers[name] = value
        if not headers:
            raise SystemExit("pipec lsp ended early")
        return dict(json.loads(self._from_server.read(int(headers[b"Content-Length"]))))


@contextmanager
def editing(file: Path) -> Iterator[Editor]:
    with subprocess.Popen([PIPEC, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        try:
            yield Editor(server.stdin, server.stdout, file)
        finally:
            server.kill()

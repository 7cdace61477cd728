"""Check and lower sources that are held in memory."""

import errno
import os
from pathlib import Path

from pipec_compiler.lower import lower
from pipec_compiler.workspace import Workspace, validate_graph
from pipec_grammar.source import Source
from pipec_model.graph.document import graph_bytes

MAIN = Path("main.pipe")


def workspace(source, files=None):
    """A workspace with `source` as main.pipe, and `files` by their paths from there."""
    texts = {MAIN: source} | {Path(name): text for name, text in (files or {}).items()}

    def load(path):
        text = texts.get(path)
        if text is not None:
            return text if isinstance(text, bytes) else text.encode()
        if path.suffix == ".py":
            return path.read_bytes()
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))

    return Workspace(load)


def check(source, files=None):
    return workspace(source, files).check(MAIN)


def codes(source, files=None):
    return [found.code.id for found in check(source, files)]


def build(source, files=None, pipeline="Main"):
    graph, diagnostics = lower(workspace(source, files), MAIN, pipeline, ".")
    assert graph is not None, [found.message for found in diagnostics]
    return graph


def validated(graph):
    """A built graph as it is read back from its file, with its diagnostics."""
    return validate_graph(Source("graph.json", graph_bytes(graph).decode()))

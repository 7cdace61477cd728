"""docs/limits.md states the limits that the code has."""

import re
from pkgutil import resolve_name

import pytest

from driving import ROOT

UNITS = {"": 1, "s": 1, "MiB": 2**20, "GiB": 2**30}
CONSTANTS = {
    "A source, script": "pipec_grammar.errors:MAX_SOURCE_BYTES",
    "Words and symbols": "pipec_grammar.errors:MAX_TOKENS",
    "Nesting of an expression": "pipec_grammar.errors:MAX_DEPTH",
    "Errors in one file": "pipec_grammar.errors:MAX_MISTAKES",
    "Characters in a name": "pipec_model.graph.nodes:MAX_NAME_LENGTH",
    "Elements in all literals": "pipec_model.values.conform:MAX_LITERAL_ELEMENTS",
    "Nodes in a graph": "pipec_model.graph.nodes:MAX_NODES",
    "Nesting of a graph": "pipec_model.graph.document:MAX_DEPTH",
    "Objects and lists": "pipec_model.values.data:MAX_CONTAINERS",
    "Uses of variables": "pipec_compiler.limits:MAX_VARIABLE_USES",
    "Nodes of one pipeline": "pipec_compiler.topology.races:MAX_TOUCHING_NODES",
    "Elements in a value": "pipec_model.values.data:MAX_ELEMENTS",
    "Characters in a value": "pipec_model.values.data:MAX_CHARACTERS",
    "Nesting of a value": "pipec_model.values.data:MAX_DEPTH",
    "Characters in a YAML": "pipec.api.yaml_inputs:MAX_YAML_CHARACTERS",
    "[Steps of work": "pipec_model.values.work:MAX_STEPS",
    "Words, symbols and spaces": "pipec_model.values.jinja.parse:MAX_TEMPLATE_TOKENS",
    "A script's output": "pipec_runtime.stages.bash:MAX_OUTPUT_BYTES",
    "A line that a script": "pipec_runtime.stages.lines:MAX_LINE_BYTES",
    "Waiting for a locked": "pipec_runtime.store.database:BUSY_SECONDS",
    "A request's JSON": "pipec.server.routing:MAX_BODY_BYTES",
    "A webhook's body": "pipec_runtime.triggers.webhooks:MAX_WEBHOOK_BYTES",
    "Open connections": "pipec.server.connections:MAX_CONNECTIONS",
    "Firings in a trigger": "pipec_runtime.store.firings:MAX_HISTORY",
    "Missed ticks": "pipec_runtime.triggers.schedule:MAX_MISSED",
    "An upload": "pipec.server.routes.uploads:MAX_UPLOAD_BYTES",
    "Events in a trigger": "pipec_runtime.triggers.queues:MAX_QUEUED",
    "Runs in a row": "pipec_runtime.triggers.queues:MAX_CHAIN",
    "Files in an archive": "pipec.archive.manifest:MAX_FILES",
    "An archive, unpacked": "pipec.archive.manifest:MAX_BYTES",
    "Nodes in a picture": "pipec.render.pictures.svg:MOST_BOXES",
}


@pytest.mark.parametrize("row", CONSTANTS)
def test_the_table_agrees_with_the_code(row):
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    ((number, unit),) = re.findall(rf"^\| {re.escape(row)}[^|]*\| ([\d,]+) ?(\w*) \|", page, re.MULTILINE)
    assert int(number.replace(",", "")) * UNITS[unit] == resolve_name(CONSTANTS[row])

"""Diagnostics as the workflow commands that make GitHub Actions annotate a file."""

import os

from pipec.api.diagnostics import Diagnostic
from pipec.render.text import harmless

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation(found: Diagnostic) -> str:
    properties = {"file": _from_workspace(found.file), "line": found.line, "endLine": found.end_line}
    # GitHub takes columns only within one line, and counts the last one in.
    if found.line == found.end_line:
        properties |= {"col": found.column, "endColumn": max(found.column, found.end_column - 1)}
    properties["title"] = f"{found.code} {found.name}"
    related = [f"{each.file}:{each.line}:{each.column}: {each.message}" for each in found.related]
    # The log shows only the message, so it starts with the place.
    message = "\n".join([str(found), *related, f"help: {found.help}"])
    written = ",".join(f"{name}={str(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    return harmless(f"::{_COMMANDS[found.severity]} {written}::{message.translate(_IN_MESSAGE)}")


def _from_workspace(file: str) -> str:
    """GitHub reads a path from the repository's root, whatever folder the step works in."""
    return os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or os.curdir)

"""Diagnostics as a SARIF 2.1.0 log."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipec.api.diagnostics import Diagnostic, Fix, Location
from pipec.api.explaining import Explanation, explanations

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_ROOT = "%SRCROOT%"


def sarif_log(diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    rules = explanations()
    indexes = {rule.code: index for index, rule in enumerate(rules)}
    run = {
        "tool": {"driver": {"name": "pipec", "version": version("pipec"), "rules": [_rule(rule) for rule in rules]}},
        "originalUriBaseIds": {_ROOT: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "newlineSequences": ["\r\n", "\n", "\r"],
        "columnKind": "unicodeCodePoints",
        "results": [_result(found, indexes[found.code]) for found in diagnostics],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(explanation: Explanation) -> dict[str, Any]:
    details = _message(explanation.details)
    return {
        "id": explanation.code,
        "name": explanation.name,
        "shortDescription": _message(explanation.summary),
        "fullDescription": _message(explanation.summary),
        "help": details | {"markdown": details["text"]},
        "defaultConfiguration": {"level": _LEVELS[explanation.severity]},
    }


def _result(found: Diagnostic, rule_index: int) -> dict[str, Any]:
    return {
        "ruleId": found.code,
        "ruleIndex": rule_index,
        "level": _LEVELS[found.severity],
        "message": _message(f"{found.message}\nhelp: {found.help}"),
        "locations": [_location(found)],
        "relatedLocations": [
            {"id": index, "message": _message(related.message)} | _location(related)
            for index, related in enumerate(found.related)
        ],
        "fixes": [_fix(each) for each in (found.fix, *found.other_fixes) if each],
    }


def _fix(fix: Fix) -> dict[str, Any]:
    replacements = [{"deletedRegion": _region(edit), "insertedContent": {"text": edit.text}} for edit in fix.edits]
    return {
        "description": _message(fix.title),
        "artifactChanges": [{"artifactLocation": _artifact(fix.edits[0].file), "replacements": replacements}],
        "properties": {"safe": fix.safe},
    }


def _message(text: str) -> dict[str, str]:
    """Single braces would mark placeholders, and `](` a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", r"\](")}


def _location(place: Location) -> dict[str, Any]:
    return {"physicalLocation": {"artifactLocation": _artifact(place.file), "region": _region(place)}}


def _artifact(file: str) -> dict[str, str]:
    path = Path(os.path.abspath(file))
    if not path.is_relative_to(Path.cwd()):
        return {"uri": path.as_uri()}
    return {"uri": quote(os.fsencode(path.relative_to(Path.cwd()))), "uriBaseId": _ROOT}


def _region(place: Location) -> dict[str, int]:
    return {
        "startLine": place.line,
        "startColumn": place.column,
        "endLine": place.end_line,
        "endColumn": place.end_column,
    }

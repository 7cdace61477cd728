"""Finding runs by their ids, dates and inputs. SQLite does the sifting, and only a page is decoded."""

import os
from typing import Any

from msgspec import Struct

from pipec_runtime.store import Store, runs
from pipec_runtime.store.runs import StoredRun

LONGEST_PREVIEW = 200

_LONGEST_PATH = 4096
_INPUTS = "run_values, json_tree(CAST(origin AS TEXT), '$.inputs') AS part WHERE run = runs.number"
_TEXT = "iif(part.type IN ('true', 'false', 'null'), part.type, part.atom)"
_ANYWHERE = f"""(instr(lower(runs.id || ' ' || pipeline), lower(?))
    OR EXISTS (SELECT 1 FROM {_INPUTS} AND instr(lower({_TEXT}), lower(?))))"""
# Some versions of SQLite put a key in quotes. A path matches by its file's name too.
_IN_INPUT = f"""EXISTS (SELECT 1 FROM {_INPUTS}
    AND instr(replace(replace(fullkey, '"', ''), '[', '.') || '.', '.' || ? || '.')
    AND substr('/' || lower({_TEXT}), -length(?) - 1) = '/' || lower(?))"""


class RunQuery(Struct, kw_only=True):
    """Each word of `search` must be part of the run's id, its pipeline's name or an input's value.

    A word such as `sample=P1` asks for an input or a field with that name and that whole value. `since` and `until`
    bound the start, in seconds since 1970, and `before` keeps the runs that are older than that one.
    """

    search: str = ""
    pipeline: str | None = None
    file: str | None = None
    status: str | None = None
    kept: bool | None = None
    since: float | None = None
    until: float | None = None
    before: str | None = None


def find_runs(store: Store, query: RunQuery, offset: int, limit: int) -> tuple[list[StoredRun], int]:
    """A page of them, the newest first, and how many there are."""
    conditions = _conditions(store, query)
    where = " AND ".join(clause for clause, _ in conditions) or "1"
    parameters = [each for _, values in conditions for each in values]
    ((total,),) = store.query(f"SELECT count(*) FROM runs WHERE {where}", *parameters)
    clause = f"WHERE {where} ORDER BY number DESC LIMIT ? OFFSET ?"
    return runs.runs_where(store, clause, *parameters, limit, min(offset, total)), total


def latest_runs(store: Store, most: int) -> dict[tuple[str, str], list[StoredRun]]:
    """The newest first, by their file's real path and their pipeline."""
    ranked = "SELECT number, row_number() OVER (PARTITION BY file, pipeline ORDER BY number DESC) AS place FROM runs"
    clause = f"WHERE number IN (SELECT number FROM ({ranked}) WHERE place <= ?) ORDER BY number DESC"
    found: dict[tuple[str, str], list[StoredRun]] = {}
    for run in runs.runs_where(store, clause, most):
        if run.file is not None:
            found.setdefault((os.path.realpath(run.file), run.pipeline), []).append(run)
    return {key: each[:most] for key, each in found.items()}


def inputs_preview(store: Store, run: StoredRun) -> str:
    """One line, as `search` would name them. SQLite cuts the values short, so that no large one is decoded."""
    value = f"iif(part.type = 'array', json_array_length(part.value), substr({_TEXT}, 1, {_LONGEST_PATH}))"
    inputs = "run_values, json_each(CAST(origin AS TEXT), '$.inputs') AS part"
    words = []
    for name, kind, text in store.query(f"SELECT part.key, part.type, {value} FROM {inputs} WHERE run = ?", run.number):
        if kind in ("array", "object"):
            text = f"[{text} item{'s' * (text != 1)}]" if kind == "array" else "{…}"
        words.append(f"{name}={os.path.basename(text) if text.startswith('/') else text}")
    line = " ".join(" ".join(words).split())
    return line if len(line) <= LONGEST_PREVIEW else f"{line[:LONGEST_PREVIEW]}…"


def _conditions(store: Store, query: RunQuery) -> list[tuple[str, list[Any]]]:
    before = None if query.before is None else runs.find_run(store, query.before).number
    plain = {
        "pipeline = ?": query.pipeline,
        "kept = ?": query.kept,
        "started_at >= ?": query.since,
        "started_at < ?": query.until,
        "number < ?": before,
    }
    conditions: list[tuple[str, list[Any]]] = [(clause, [each]) for clause, each in plain.items() if each is not None]
    if query.file is not None:
        conditions.append(_among("file", _spellings(store, query.file)))
    if query.status in ("running", "interrupted"):
        # The store says `running` of both. Only a run's lock tells them apart.
        conditions.append(_among("number", [r.number for r in runs.unfinished_runs(store) if r.status == query.status]))
    elif query.status is not None:
        conditions.append(("status = ?", [query.status]))
    for word in query.search.split():
        name, _, value = word.partition("=")
        conditions.append((_IN_INPUT, [name, value, value]) if name and value else (_ANYWHERE, [name or word] * 2))
    return conditions


def _among(column: str, values: list[Any]) -> tuple[str, list[Any]]:
    return f"{column} IN ({', '.join('?' * len(values))})", values


def _spellings(store: Store, file: str) -> list[bytes]:
    """The stored paths that lead to this file."""
    stored = {data: store.decode(data, str | None) for (data,) in store.query("SELECT DISTINCT file FROM runs")}
    return [data for data, path in stored.items() if path and os.path.realpath(path) == os.path.realpath(file)]

"""The one rule for what still needs a file in the store: a stored value names it.

Those values are a run's, a persistent variable's, a queued event's, a signal's and an answer's. A run also needs its
own folder, and a cache entry its own links to the files, so neither is found here.
"""

import re

from pipec_runtime.store.database import Store
from pipec_runtime.store.leftovers import paths_in_runs

_HELD = {"variables": "value", "waits": "reply", "kept_signals": "reply", "notices": "notice", "events": "event"}
_OF_RUNS = {"run_values": "origin", "steps": "row", "large_values": "value"}


def needed_in_runs(store: Store) -> set[str]:
    """As paths that begin with a run's id."""
    # One statement misses no value that moves from one table to another meanwhile.
    found = store.query(f"SELECT path, NULL FROM borrowed_files UNION ALL {_naming(_HELD, '/runs/')}")
    return {each for path, value in found for each in (paths_in_runs(value) if path is None else [path])}


def needed_uploads(store: Store) -> set[str]:
    """The names of their folders."""
    found = store.query(_naming(_HELD | _OF_RUNS, "uploads/"))
    return {name.decode() for _, value in found for name in re.findall(rb"uploads/(\w+)", value)}


def needed_trees(store: Store) -> set[str]:
    """The shared trees that a value names directly, as it does if a step has resolved the links in a path."""
    found = store.query(_naming(_HELD | {"run_values": "origin"}, "/shared/"))
    return {name.decode() for _, value in found for name in re.findall(rb"/shared/([\w-]+)", value)}


def _naming(columns: dict[str, str], text: str) -> str:
    return " UNION ALL ".join(
        f"SELECT NULL, {column} FROM {table} WHERE instr({column}, CAST('{text}' AS BLOB))"
        for table, column in columns.items()
    )

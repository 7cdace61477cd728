"""The stored values of persistent state variables, each known by its file and name."""

import os
from pathlib import Path
from typing import Any

from msgspec import json

from pipec_runtime.store.database import Store


def stored_variables(store: Store, file: Path) -> dict[str, Any]:
    found = store.query("SELECT name, value FROM variables WHERE file = ? ORDER BY name", _file_key(store, file))
    return {name: store.decode(value, Any) for name, value in found}


def set_variable(store: Store, file: Path, name: str, value: Any) -> None:
    with store.transaction() as connection:
        connection.execute(
            "INSERT OR REPLACE INTO variables VALUES (?, ?, ?)", (_file_key(store, file), name, json.encode(value))
        )


def reset_variable(store: Store, file: Path, name: str) -> None:
    with store.transaction() as connection:
        connection.execute("DELETE FROM variables WHERE file = ? AND name = ?", (_file_key(store, file), name))


def _file_key(store: Store, file: Path) -> str:
    """Relative, so that a project keeps its state when it is moved with its store."""
    return os.path.relpath(file.resolve(), store.home.resolve().parent)

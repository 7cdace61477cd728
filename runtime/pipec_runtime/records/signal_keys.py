"""How signals are matched."""

from typing import Any

from msgspec import json


def signal_key(value: Any) -> str | None:
    """Keys are compared as text, so that `--key 7` on a command line wakes a wait whose key is the number 7."""
    return value if value is None or isinstance(value, str) else json.encode(value, order="sorted").decode()

"""The steps of nightly.pipe that touch the network and the database."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen


class Busy(Exception):
    """pipec waits `retry_after` seconds before the next try."""

    def __init__(self, retry_after: str | None) -> None:
        super().__init__("the service is busy")
        self.retry_after = retry_after


def fetch(service: str, until: datetime, previous: dict[str, Any]) -> dict[str, Any]:
    query = urlencode({"after": previous["last"], "until": until.isoformat()})
    try:
        with urlopen(f"{service}/readings?{query}") as reply:
            page: dict[str, Any] = json.load(reply)
    except HTTPError as error:
        if error.code in (429, 503):
            raise Busy(error.headers["Retry-After"]) from None
        raise RuntimeError(f"the service answered {error.code} {error.reason}") from None
    return page | {"last": max((each["id"] for each in page["readings"]), default=previous["last"])}


def store(readings: list[dict[str, Any]], database: str) -> int:
    """A reading that is there already is replaced, so doing this twice does no harm."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS readings (id INTEGER PRIMARY KEY, time TEXT, celsius REAL)")
        rows = [(each["id"], each["time"].isoformat(), each["celsius"]) for each in readings]
        connection.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?, ?)", rows)
    return len(rows)

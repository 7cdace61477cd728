"""Reads lines such as `2025-03-04T09:00:07Z GET /cart 200 31ms`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

_REQUEST = re.compile(r"\S+ [A-Z]+ (?P<path>/\S*) (?P<status>\d{3}) (?P<took>\d+)ms")

Tally = dict[str, Any]


def batches(log: Path, size: int) -> Iterator[list[str]]:
    if size < 1:
        raise ValueError("a batch needs at least one line")
    with log.open(encoding="utf-8-sig", errors="replace") as lines:
        while batch := [line.strip() for line in islice(lines, size)]:
            yield batch


def count(lines: list[str]) -> Tally:
    routes = [
        {"path": found["path"], "requests": 1, "errors": int(_has_failed(found)), "slowest": int(found["took"])}
        for found in _requests(lines)
    ]
    return merge([{"routes": routes, "unreadable": len(lines) - len(routes)}])


def merge(tallies: list[Tally]) -> Tally:
    totals: dict[str, dict[str, Any]] = {}
    for route in chain.from_iterable(tally["routes"] for tally in tallies):
        total = totals.setdefault(route["path"], {"path": route["path"], "requests": 0, "errors": 0, "slowest": 0})
        total["requests"] += route["requests"]
        total["errors"] += route["errors"]
        total["slowest"] = max(total["slowest"], route["slowest"])
    return {"routes": [totals[path] for path in sorted(totals)], "unreadable": sum(t["unreadable"] for t in tallies)}


def longest_outage(batches: Iterable[list[str]]) -> int:
    stretches = groupby(_requests(chain.from_iterable(batches)), _has_failed)
    return max((sum(1 for _ in stretch) for failed, stretch in stretches if failed), default=0)


def _requests(lines: Iterable[str]) -> Iterator[re.Match[str]]:
    return filter(None, map(_REQUEST.fullmatch, lines))


def _has_failed(request: re.Match[str]) -> bool:
    return request["status"].startswith("5")

"""A stand-in for someone else's API: python sensors.py

It has a reading for each hour of the last three days and from now on, and gives them in pages:
GET /readings?after=ID&until=TIME. Every fourth request is turned away, and one reading in a hundred is absurd.
"""

import argparse
import itertools
import json
import math
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

PAGE_SIZE, HISTORY = 25, 72


class Sensors(HTTPServer):
    """A reading's id counts the periods since 1970, so it stays the same when the service is restarted."""

    def __init__(self, port: int, period: float, absurd_every: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.period, self.absurd_every = period, absurd_every
        self.first = int(time.time() / period) - HISTORY + 1
        self.requests = itertools.count(1)

    def page(self, after: int, until: float) -> dict[str, object]:
        ids = range(max(after + 1, self.first), int(min(until, time.time()) / self.period) + 1)
        return {"readings": [self.reading(id) for id in ids[:PAGE_SIZE]], "more": len(ids) > PAGE_SIZE}

    def reading(self, id: int) -> dict[str, object]:
        is_absurd = (id - self.first + 1) % self.absurd_every == 0
        celsius = 850.0 if is_absurd else round(12 + 6 * math.sin(id * math.tau / 24), 1)
        return {"id": id, "time": datetime.fromtimestamp(id * self.period, UTC).isoformat(), "celsius": celsius}


class Handler(BaseHTTPRequestHandler):
    server: Sensors

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        if not query.keys() >= {"after", "until"}:
            self.send_error(400, "give after and until")
        elif next(self.server.requests) % 4 == 0:
            self.send_response(503)
            self.send_header("Retry-After", "1")
            self.end_headers()
        else:
            page = self.server.page(int(query["after"]), datetime.fromisoformat(query["until"]).timestamp())
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(page).encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8471)
    parser.add_argument("--period", type=float, default=3600, help="the seconds between two readings")
    parser.add_argument("--absurd-every", type=int, default=100, help="how many readings it takes for one absurd one")
    given = parser.parse_args()
    Sensors(given.port, given.period, given.absurd_every).serve_forever()

"""The server under load: webhooks from many clients, and a large watched folder in which nothing changes.

Run `python -m benchmarks.service`. It prints a Markdown table, and exits with 1 if a target is missed.
"""

import argparse
import hashlib
import hmac
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from pipec_runtime.store import Store

KEY, CLIENTS, RATE = "key-of-the-benchmark", 50, 100
PIPELINE = "task Echo(word: Text) -> Text { return word }\npipeline Log(word: Text) { use input -> Echo }\n"


@contextmanager
def serving(trigger):
    Path("main.pipe").write_text(PIPELINE + trigger)
    environment = os.environ | {"HOOK_KEY": KEY, "PIPEC_HOME": ".pipec"}
    command = [sys.executable, "-m", "pipec", "serve", ".", "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment) as server:
        try:
            yield server, urlsplit(server.stdout.readline()).port
        finally:
            server.terminate()


def webhooks(seconds):
    """Each is signed, has a key of its own, and is queued for a run. Runs start meanwhile."""

    def client(first):
        connection, replies = HTTPConnection("127.0.0.1", port), []
        for number in range(first, seconds * RATE, CLIENTS):
            time.sleep(max(began + number / RATE - time.monotonic(), 0))
            body = json.dumps({"id": f"order {number}", "note": "x" * 2000}).encode()
            signature = hmac.new(KEY.encode(), body, hashlib.sha256).hexdigest()
            sent = time.monotonic()
            connection.request("POST", "/hooks/orders", body, {"X-Hub-Signature-256": f"sha256={signature}"})
            with connection.getresponse() as reply:
                reply.read()
            replies.append((reply.status, time.monotonic() - sent))
        return replies

    trigger = 'on webhook "orders" secret "HOOK_KEY" key event.data.id run Log with word = event.data.id'
    with serving(trigger) as (_, port), ThreadPoolExecutor(CLIENTS) as clients:
        began = time.monotonic() + 1
        replies = [each for found in clients.map(client, range(CLIENTS)) for each in found]
        rate = len(replies) / (time.monotonic() - began)
    statuses, waits = Counter(status for status, _ in replies), statistics.quantiles([w for _, w in replies], n=100)
    found = (
        f"{rate:.0f} a second, statuses {dict(statuses)}; median {waits[49] * 1e3:.0f} ms, 99% {waits[98] * 1e3:.0f} ms"
    )
    met = set(statuses) == {202} and rate >= 0.98 * RATE
    return f"{len(replies):,} webhooks from {CLIENTS} clients", found, f"{RATE} a second, no 5xx", met


def watched_files(count, seconds):
    """All match the pattern and have been taken; `when` spares them their runs. The served folder holds them."""
    Path("inbox").mkdir()
    for number in range(count):
        Path(f"inbox/{number}.csv").write_text(str(number))
    with serving('on file "inbox/*.csv" settle 1s when false run Log with word = event.data') as (server, _):
        while files_taken() < count:
            time.sleep(1)
        server.cpu_percent()
        time.sleep(seconds)
        share, memory = server.cpu_percent(), server.memory_info().rss
        Path("inbox/new.csv").touch()
        began = time.monotonic()
        while files_taken() == count:
            time.sleep(0.05)
        delay = time.monotonic() - began - 1
    found = f"{share:.1f}% of a core over {seconds} s, {memory / 1e6:.0f} MB; a new one is {delay:.1f} s late"
    return f"{count:,} watched files", found, "under 2%", share < 2


def files_taken():
    with Store(Path(".pipec")) as store:
        return store.query("SELECT count(*) FROM taken_files")[0][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--webhook-seconds", type=int, default=10, help="a queue holds 10 s of them")
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--idle-seconds", type=int, default=300, help="long enough to hold a search of the folder")
    given = parser.parse_args()
    print("| Load | Measured | Target | Met |\n|---|---|---|---|")
    all_met = True
    for measure in (lambda: webhooks(given.webhook_seconds), lambda: watched_files(given.files, given.idle_seconds)):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
            *cells, met = measure()
        print(f"| {' | '.join(cells)} | {'yes' if met else 'no'} |", flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())

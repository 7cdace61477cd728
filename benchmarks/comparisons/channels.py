"""A million small items between two Python tasks, against a bounded `queue.Queue` between two threads."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Ratio, side_by_side

ITEMS = 1_000_000
MOST_GROWTH_MIB = 8

_PIPELINE = '''
task Emit(count: Int) -> KIND<Int> { python "yield from range(count)" }
task Sum(items: KIND<Int>, count: Int, lag: Bool) { python """
    import time
    time.sleep(3 * lag)
    assert sum(items) == count * (count - 1) // 2
""" }
pipeline Main(count: Int, lag: Bool) {
    use input.count -> Emit use input.count -> Sum.count use input.lag -> Sum.lag use Emit -> Sum.items
}
'''
_OURS = """
import os, resource, sys, pipec
os.chdir(os.path.dirname(sys.argv[1]))
run = pipec.run(sys.argv[1], {"count": int(sys.argv[2]), "lag": sys.argv[3] == "lag"})
assert run.status == "completed", run.error
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10))
"""
_THEIRS = f"""
import queue, threading
items = queue.Queue(1000)
def emit():
    for item in range({ITEMS}):
        items.put(item)
    items.put(None)
threading.Thread(target=emit).start()
assert sum(iter(items.get, None)) == {ITEMS * (ITEMS - 1) // 2}
"""


def compare(scratch: Path) -> Iterator[Ratio]:
    for kind, pace in (("chan", "keep up"), ("stream", "lag")):
        few, many = (
            float(subprocess.check_output(_run(scratch, kind, count, pace))) for count in (ITEMS // 100, ITEMS)
        )
        print(
            f"`{kind}`: a peak of {few:.1f} MiB for {ITEMS // 100:,} items, {many:.1f} for {ITEMS:,}", file=sys.stderr
        )
        if many - few > MOST_GROWTH_MIB:
            raise SystemExit(f"the memory of a `{kind}` grows with its items")
    times = side_by_side(_run(scratch, "chan", ITEMS, "keep up"), [sys.executable, "-c", _THEIRS], rounds=3)
    yield Ratio(f"`chan`, {ITEMS:,} items, start-up included", "`queue.Queue` and two threads", *times, 2)


def _run(scratch: Path, kind: str, count: int, pace: str) -> list[str | Path]:
    file = scratch.absolute() / f"{kind}.pipe"
    file.write_text(_PIPELINE.replace("KIND", kind), encoding="utf-8")
    return [sys.executable, "-c", _OURS, file, str(count), pace]

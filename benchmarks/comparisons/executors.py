"""What a step costs on the other executors, against threads: a chain of Python steps that do nothing."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PIPEC, Ratio, side_by_side

_SOURCE = """
foreach Each(items: List<Int>) {}
task Items(count: Int) -> List<Int> { return lists.range(count) }
task Step(n: Int) -> Int { python "return n" }
pipeline Main(count: Int) { use input.count -> Items use Items -> Each use Each.item -> Step use Step -> Each.end }
"""


def compare(scratch: Path) -> Iterator[Ratio]:
    path = scratch / "executors.pipe"
    path.write_text(_SOURCE, encoding="utf-8")
    for count, work in ((1, "1 Python step"), (300, "300 Python steps in turn")):
        on_threads = [str(PIPEC), "run", str(path), "-i", f"count={count}"]
        for executor in ("processes", "dask"):
            times = side_by_side([*on_threads, "--executor", executor], on_threads, rounds=3)
            yield Ratio(f"{work}, `--executor {executor}`", "pipec on threads", *times, None)

"""What one recorded Python step costs, against `dask.threaded`, which records nothing, and DBOS on SQLite."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import peers, programs
from benchmarks.measure import Ratio
from benchmarks.steps import write_chain, write_for, write_map

DASK_VERSION = "2026.11.0"
DBOS_VERSION = "3.9.0"
ROUNDS = 7
# A step of DBOS takes milliseconds, so it gets fewer of them.
DBOS_STEPS = 500


def compare(scratch: Path) -> Iterator[Ratio]:
    dask, dbos = peers.install("dask", DASK_VERSION) / "python", peers.install("dbos", DBOS_VERSION) / "python"
    write_chain(scratch, 1)
    for shape, count, write in (("map", 10_000, write_map), ("for", 10_000, write_for), ("chain", 1_000, write_chain)):
        write(scratch, count)
        rounds = [
            [
                *_per_step(sys.executable, "pipec", shape, count),
                *_per_step(dask, "dask", shape, count),
                *_per_step(dbos, "dbos", shape, DBOS_STEPS),
            ]
            for _ in range(ROUNDS)
        ]
        whole, ours, threaded, durable = map(median, zip(*rounds, strict=True))
        work = f"A Python step in a {shape} of {count:,}"
        yield Ratio(work, f"`dask.threaded` {DASK_VERSION}", ours, threaded, None if shape == "chain" else 1.5)
        yield Ratio(work, f"DBOS {DBOS_VERSION}", ours, durable, 0.1)
        yield Ratio(f"{work}, with the run's set-up", f"`dask.threaded` {DASK_VERSION}", whole, threaded, None)


def _per_step(python: str | Path, tool: str, shape: str, count: int) -> list[float]:
    program = Path(programs.__file__).with_name(f"with_{tool}.py")
    return [float(line) / count for line in subprocess.check_output([python, program, shape, str(count)]).split()]

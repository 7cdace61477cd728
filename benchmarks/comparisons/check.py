"""A first `pipec check` against `miniwdl check` and Snakemake's dry run, as whole processes."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import Command, Ratio, first_check, side_by_side
from benchmarks.workflows import SNAKEMAKE_VERSION, write_pipe, write_snakefile, write_wdl

MINIWDL_VERSION = "1.16.0"


def compare(scratch: Path) -> Iterator[Ratio]:
    miniwdl = peers.install("miniwdl", MINIWDL_VERSION) / "miniwdl"
    for tasks, rounds, target in [(10, 7, 0.8), (1_000, 3, 0.1)]:
        times = side_by_side(
            first_check(write_pipe(scratch, tasks)),
            # pipec does not lint scripts, so miniwdl is spared that work too.
            [miniwdl, "check", "--no-shellcheck", write_wdl(scratch, tasks)],
            rounds=rounds,
        )
        yield Ratio(f"A first `check`, {tasks:,} tasks", f"miniwdl {MINIWDL_VERSION}", *times, target)
    snakemake = peers.install("snakemake", SNAKEMAKE_VERSION) / "snakemake"
    dry_run: Command = [snakemake, "--snakefile", write_snakefile(scratch, 1_000), "--dry-run", "--quiet"]
    times = side_by_side(first_check(write_pipe(scratch, 1_000)), dry_run, rounds=3)
    yield Ratio("A first `check`, 1,000 tasks", f"Snakemake {SNAKEMAKE_VERSION}, dry run", *times, None)

"""A run in which every step is cached, against Snakemake with nothing to do. Each step makes a file from two."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import PIPEC, Ratio, seconds, side_by_side
from benchmarks.workflows import SNAKEMAKE_VERSION, write_file_pipe, write_snakefile

STEPS = 1_000


def compare(scratch: Path) -> Iterator[Ratio]:
    source = write_file_pipe(scratch, STEPS)
    ours = [PIPEC, "run", source]
    snakemake = peers.install("snakemake", SNAKEMAKE_VERSION) / "snakemake"
    theirs = [snakemake, "--snakefile", write_snakefile(scratch, STEPS), "--cores", "2", "--scheduler", "greedy"]
    for first_run in (ours, theirs):
        seconds(first_run)
    work, against = f"A fully cached run of {STEPS:,} file steps", f"Snakemake {SNAKEMAKE_VERSION}, nothing to do"
    yield Ratio(work, against, *side_by_side(ours, theirs, rounds=5), 0.25)
    yield Ratio(
        "Start-up and check of the cached run", against, *side_by_side([PIPEC, "check", source], theirs, rounds=5), None
    )

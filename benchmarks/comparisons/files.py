"""Large files: a run with nothing to do, the store after it, `temp` files at their peak, and a huge cached `Dir`."""

import os
import resource
import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import PIPEC, Command, Ratio, seconds, side_by_side
from benchmarks.workflows import SNAKEMAKE_VERSION
from pipec_runtime.files.folders import all_below

STEPS = 1_000
STEP_BYTES = 2_000_000
SAMPLES = 50
SAMPLE_BYTES = 20_000_000
FILES = 50_000
MB = 1e6
SNAKEMAKE = f"Snakemake {SNAKEMAKE_VERSION}"

CACHED = f"""
map Each(numbers: List<Int> = lists.range({STEPS})) -> List<File> {{ concurrency 2 }}
task Make(n: Int) -> (part: File = string(n) + ".bin") {{ shell 'head -c {STEP_BYTES} /dev/urandom > "$part"' cache }}
pipeline Main -> List<File> {{ use Each.item -> Make use Make -> Each.end use Each.done -> output }}
"""
CACHED_RULES = f"""
rule all:
    input: expand("made/{{n}}.bin", n=range({STEPS}))
rule make:
    output: "made/{{n}}.bin"
    shell: "head -c {STEP_BYTES} /dev/urandom > {{output}}"
"""
TEMP = f"""
map Each(numbers: List<Int> = lists.range({SAMPLES})) -> List<Text> {{ concurrency 2 }}
task Make(n: Int) -> File {{ shell 'head -c {SAMPLE_BYTES} /dev/urandom > "$out"' temp cache }}
task Trim(data: File) -> File {{ shell 'tr a b < "$data" > "$out"' temp cache }}
task Sort(data: File) -> File {{ shell 'tr c d < "$data" > "$out"' temp cache }}
task Sum(data: File) -> Text {{ shell 'cksum < "$data"' cache }}
pipeline Main -> List<Text> {{
    use Each.item -> Make use Make -> Trim use Trim -> Sort use Sort -> Sum use Sum -> Each.end use Each.done -> output
}}
"""
TEMP_RULES = f"""
rule all:
    input: expand("made/{{n}}.sum", n=range({SAMPLES}))
rule make:
    output: temp("made/{{n}}.raw")
    shell: "head -c {SAMPLE_BYTES} /dev/urandom > {{output}}"
rule trim:
    input: "made/{{n}}.raw"
    output: temp("made/{{n}}.trimmed")
    shell: "tr a b < {{input}} > {{output}}"
rule sort:
    input: "made/{{n}}.trimmed"
    output: temp("made/{{n}}.sorted")
    shell: "tr c d < {{input}} > {{output}}"
rule sum:
    input: "made/{{n}}.sorted"
    output: "made/{{n}}.sum"
    shell: "cksum < {{input}} > {{output}}"
"""
FOLDER = f"""
task Make -> Dir {{ shell 'mkdir "$out"; seq {FILES} | split -l 1 -a 5 - "$out/"' cache }}
pipeline Main -> Dir {{ use Make -> output }}
"""
FOLDER_RULES = f"""
rule make:
    output: directory("made")
    shell: "mkdir {{output}}; seq {FILES} | split -l 1 -a 5 - {{output}}/"
"""


def compare(scratch: Path) -> Iterator[Ratio]:
    for part, source, rules in (
        (_cached, CACHED, CACHED_RULES),
        (_temp, TEMP, TEMP_RULES),
        (_dir, FOLDER, FOLDER_RULES),
    ):
        (folder := scratch / part.__name__).mkdir()
        (folder / "main.pipe").write_text(source, encoding="utf-8")
        (folder / "Snakefile").write_text(rules, encoding="utf-8")
        snakemake = peers.install("snakemake", SNAKEMAKE_VERSION) / "snakemake"
        with chdir(folder):
            yield from part(
                [PIPEC, "run", "main.pipe", "-j", "2"], [snakemake, "--cores", "2", "--scheduler", "greedy"]
            )


def _cached(ours: Command, theirs: Command) -> Iterator[Ratio]:
    ours, data = [*ours, "--output-dir", "results"], STEPS * STEP_BYTES
    _first_runs(ours, theirs)
    work = f"Nothing to do, {STEPS:,} steps holding {data / 1e9:g} GB, with `--output-dir`"
    yield Ratio(work, SNAKEMAKE, *side_by_side(ours, theirs, rounds=3), 0.5)
    before, pages = _on_disk(".pipec"), _written(ours)
    yield Ratio("What such a run adds to the disk", "The limit", (_on_disk(".pipec") - before) / MB, 5, 1, "MB")
    yield Ratio("The pages that it dirties, with the file system's own", "That limit", pages / MB, 5, None, "MB")
    yield Ratio("The store after four such runs", "The data", _on_disk(".pipec") / 1e9, data / 1e9, 1.1, "GB")


def _temp(ours: Command, theirs: Command) -> Iterator[Ratio]:
    work, peak = f"Peak disk for {SAMPLES} samples through three `temp` steps, two at a time", _peak(ours, ".pipec")
    yield Ratio(work, "The files of three samples", peak / MB, 3 * 3 * SAMPLE_BYTES / MB, 1, "MB")
    yield Ratio(work, SNAKEMAKE, peak / MB, _peak(theirs, "made") / MB, None, "MB")


def _dir(ours: Command, theirs: Command) -> Iterator[Ratio]:
    _first_runs(ours, theirs)
    work, times = f"A cached `Dir` of {FILES:,} files, unchanged", side_by_side(ours, theirs, rounds=5)
    yield Ratio(work, "The limit", times[0], 1, 1)
    yield Ratio(work, f"{SNAKEMAKE}, which looks at none of them", *times, None)


def _first_runs(*commands: Command) -> None:
    """What they write is flushed, or the runs that are timed would wait for the disk behind it."""
    for command in commands:
        seconds(command)
    os.sync()


def _written(command: Command) -> int:
    """Pages that are already waiting for the disk are not counted again, so those are flushed first."""
    os.sync()
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    seconds(command)
    return (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - before) * 512


def _on_disk(folder: str) -> int:
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024


def _peak(command: Command, folder: str) -> int:
    """The most that the files in a folder held, as sampled while the command ran."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            files = {each.st_ino: each.st_size for _, each in all_below(folder) if stat.S_ISREG(each.st_mode)}
            peak = max(peak, sum(files.values()))
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed")
    return peak

"""Starting a run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pipec.api.compiling import AnyPath, Compiled, compile_data, compile_file
from pipec.api.outputs import copy_outputs
from pipec.project import invalid, read_settings, store_home
from pipec_runtime import runs
from pipec_runtime.record import Progress, Run
from pipec_runtime.store import Store


def run(
    path_or_graph: AnyPath | Mapping[str, Any],
    inputs: Mapping[str, Any] | None = None,
    *,
    pipeline: str | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    output_dir: AnyPath | None = None,
) -> Run:
    """Run a `.pipe` file, a graph's file or a graph from `build`, and record the run in the store.

    `inputs` hold JSON data, and a `File` or `Dir` may be a `Path`. `jobs` bounds the steps that work at once,
    `keep_going` lets independent branches go on after a failure, and `output_dir` gets copies of the output files.

    A run that fails is returned like any other: look at its `status`. A refusal to start raises `PipecError`.
    """
    if isinstance(path_or_graph, Mapping):
        compiled = compile_data(path_or_graph, pipeline)
    else:
        compiled = compile_file(Path(path_or_graph), pipeline)
    finished = start(compiled, inputs or {}, run_options(jobs=jobs, keep_going=keep_going))
    if output_dir is not None:
        copy_outputs(compiled.graph, finished, Path(output_dir))
    return finished


def run_options(*, jobs: int | None, keep_going: bool) -> runs.Options:
    """The options given, with the project's settings for those that are not."""
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise invalid(f"`jobs` must be a whole number from 1, not {jobs!r}")
    settings = read_settings()
    return runs.Options(jobs=jobs or settings.jobs, keep_going=keep_going)


def start(
    compiled: Compiled,
    inputs: Mapping[str, Any],
    options: runs.Options,
    watch: Callable[[Progress], None] | None = None,
) -> Run:
    with Store(store_home()) as store:
        return runs.start(
            store, compiled.graph, inputs, folder=compiled.folder, file=compiled.file, options=options, watch=watch
        )

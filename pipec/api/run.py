"""Starting a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipec.api.compile import AnyPath, Compiled, compile_data, compile_file
from pipec.api.inputs import prepare_inputs
from pipec.api.outputs import check_pruning, copy_outputs
from pipec.filesystem import refusing_faults
from pipec.project import Project
from pipec.settings import Keyword
from pipec_runtime.driver.attempt import Host
from pipec_runtime.dry_run.predictions import DryRun
from pipec_runtime.dry_run.selection import Choice
from pipec_runtime.options import Options
from pipec_runtime.records.run import Run
from pipec_runtime.runs import start as runs


@refusing_faults()
def run(
    path_or_graph: AnyPath | Mapping[str, Any],
    inputs: Mapping[str, Any] | None = None,
    *,
    pipeline: str | None = None,
    reuse: str | None = None,
    until: str | Sequence[str] = (),
    only: str | Sequence[str] = (),
    output_dir: AnyPath | None = None,
    prune: bool = False,
    profile: str | None = None,
    **options: Keyword,
) -> Run:
    """Run a `.pipe` file, a graph's file or a graph from `build`, and record the run in the store.

    `inputs` hold JSON data. A `File` or `Dir` may be a `Path`, and a list of records the path of a CSV or TSV file.

    `jobs` bounds the steps that work at once, and `keep_going` lets independent branches go on after a failure.
    `output_dir` gets copies of the output files, and with `prune` loses the copies that are no longer outputs.
    The run fails if a loop's list is longer than `max_items`, a `while` needs more passes than `max_iterations`, it
    needs more steps than `max_nodes`, or it works for longer than `budget`, a duration such as `"30m"`.

    `reuse` names an earlier run whose results are taken where they still hold. `until` runs only those nodes and what
    they need, and `only` just those nodes, whose cut-off inputs come from `reuse` or from `inputs` as `"NODE.PORT"`.
    With `no_cache`, nothing is taken from the cache, though new results still go into it.

    With `sync="full"`, finished steps also survive a loss of power. `executor` says where steps run, and `scheduler`
    is the address of a Dask cluster, which implies `executor="dask"`. `profile` names a profile of `pipec.toml`.

    A run that fails is returned like any other: look at its `status`. A refusal to start raises `PipecError`.
    """
    check_pruning(prune, output_dir, bool(until or only))
    if isinstance(path_or_graph, Mapping):
        compiled = compile_data(path_or_graph, pipeline)
    else:
        compiled = compile_file(Path(path_or_graph), pipeline)
    project = Project.at(profile=profile)
    choice = Choice(reuse=reuse, until=_names(until), only=_names(only))
    chosen = project.options(**options)
    finished = start(project, compiled, prepare_inputs(project, compiled.graph, inputs or {}), chosen, choice=choice)
    if output_dir is not None:
        copy_outputs(project, compiled.graph, finished, Path(output_dir), prune)
    return finished


def start(
    project: Project,
    compiled: Compiled,
    inputs: Mapping[str, Any],
    options: Options,
    host: Host | None = None,
    choice: Choice | None = None,
    by: str | None = None,
) -> Run:
    with project.store() as store:
        return runs.start(
            store,
            compiled.graph,
            inputs,
            folder=compiled.folder,
            file=compiled.file,
            options=options,
            host=host,
            by=by,
            choice=choice,
        )


def dry_run(
    project: Project, compiled: Compiled, inputs: Mapping[str, Any], options: Options, choice: Choice
) -> DryRun:
    with project.store() as store:
        return runs.dry_run(store, compiled.graph, inputs, folder=compiled.folder, options=options, choice=choice)


def _names(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given

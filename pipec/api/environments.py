"""Building, listing and clearing the environments that tasks name with `env`."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from pipec.api.compile import checked_workspace, compile_file
from pipec.filesystem import invalid, is_graph_file
from pipec.project import Project
from pipec_compiler import ir
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import StageNode, all_nodes
from pipec_runtime.environments.folders import BuiltEnvironment, Cleared, EnvironmentDir
from pipec_runtime.environments.recipes import ENVIRONMENTS, Recipe, recipe_of, unusable
from pipec_runtime.environments.versions import versions_of
from pipec_runtime.jobs.job import StepError
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.runs.attempt import env_dir_of
from pipec_runtime.store import runs
from pipec_runtime.store.steps import Steps


def build_environments(project: Project, path: Path, building: Callable[[Recipe], None]) -> list[BuiltEnvironment]:
    """Those of every task in a file and its imports. `building` is told of each that has to be built."""
    options = project.options()
    with (
        project.store() as store,
        closing(EnvironmentDir(env_dir_of(store, options), options.container_engine)) as built,
    ):
        recipes = {}
        for node, folder in _tasks(path):
            try:
                recipe = recipe_of(node, str(folder))
                built.check(recipe, runs_here=False)
            except (OSError, ValueError) as error:
                raise invalid(unusable(node.id, error)) from None
            recipes[built.software(recipe)] = recipe
        for recipe in recipes.values():
            if built.needs_building(recipe) and built.find(recipe) is None:
                building(recipe)
            try:
                built.ensure(recipe, ProcessGroup())
            except StepError as error:
                raise PipecError("env_failed", str(error)) from None
        return list(filter(None, map(built.find, recipes.values())))


def list_environments(project: Project) -> list[BuiltEnvironment]:
    return [built for folder in _folders(project) for built in folder.all()]


def clear_environments(project: Project) -> Cleared:
    """All but those that a run is using now."""
    with project.store() as store:
        with_jobs = [run for run in runs.unfinished_runs(store) if Steps(store, run.number).has_live_jobs()]
        used = {(each.kind, each.source) for run in with_jobs for each in versions_of(str(store.run_folder(run.id)))}
    each = [folder.clear(used) for folder in _folders(project)]
    return Cleared([name for one in each for name in one.removed], [name for one in each for name in one.in_use])


def _folders(project: Project) -> list[EnvironmentDir]:
    with project.store() as store:
        own = [f"{folder}/{ENVIRONMENTS}" for folder in store.work_folders().owned]
    return [EnvironmentDir(path) for path in dict.fromkeys(filter(None, [project.options().env_dir, *own]))]


def _tasks(path: Path) -> Iterator[tuple[StageNode, Path]]:
    if is_graph_file(path):
        compiled = compile_file(path)
        yield from ((x, compiled.folder) for x in all_nodes(compiled.graph) if isinstance(x, StageNode) and x.env)
        return
    for module in checked_workspace(path)[0].module(path).with_imports():
        for task in module.names.values():
            if isinstance(task, ir.Task) and task.env:
                yield StageNode(id=task.name, stage="", env=task.env), task.file.parent

"""What a source or graph needs in order to run elsewhere, found without running any of it."""

import os
import sys
from importlib import metadata
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pipec.api.compile import checked_workspace, compile_file
from pipec.archive.manifest import Package
from pipec.filesystem import invalid, is_graph_file
from pipec_compiler import ir
from pipec_grammar.diagnostic import Diagnostic
from pipec_model.graph import stages
from pipec_model.graph.nodes import StageNode, all_nodes
from pipec_runtime.cache.code import Code
from pipec_runtime.environments.recipes import recipe_of
from pipec_runtime.store.variables import home_of


class Dependencies(Struct):
    """Paths are absolute. `folder` holds the entry's Python code, and `imports` are the names not found there."""

    entry: Path
    folder: Path
    pipelines: list[str]
    diagnostics: list[Diagnostic]
    files: set[Path] = set()
    variables: set[tuple[Path, str]] = set()
    stages: set[str] = set()
    imports: set[str] = set()

    @property
    def folders(self) -> set[Path]:
        """The folders whose places, one to another, an archive must keep."""
        return {self.folder, *(file.parent for file in self.files), *(file.parent for file, _ in self.variables)}


def dependencies_of(path: Path) -> Dependencies:
    """Refuses a file with errors."""
    found, nodes = _of_graph(path) if is_graph_file(path) else _of_source(path)
    found.files.add(found.entry)
    code = Code(str(found.folder))
    for node in nodes:
        found.stages.add(node.stage)
        if node.stage == stages.PYTHON:
            files, imports = code.needs(node)
            found.files.update(files)
            found.imports |= imports if node.env is None else set()
        if node.env is not None and node.env.file is not None:
            try:
                found.files.update(map(Path, recipe_of(node, str(found.folder)).files))
            except OSError as error:
                raise invalid(f"the environment of `{node.id}` needs {error.filename}: {error.strerror}") from None
    return found


def packages_for(found: Dependencies) -> tuple[list[Package], list[str]]:
    """The installed packages behind the stages and imports, and the imports that none provides."""
    offered = metadata.entry_points(group=stages.ENTRY_POINT_GROUP)
    names = {"pipec", *(entry.dist.name for entry in offered if entry.dist and entry.name in found.stages)}
    imports = sorted(found.imports - sys.stdlib_module_names - {"pipec"})
    providers = metadata.packages_distributions() if imports else {}
    names.update(name for module in imports for name in providers.get(module, ()))
    packages = [Package(name, metadata.version(name)) for name in sorted(names)]
    return packages, [module for module in imports if module not in providers]


def _of_source(path: Path) -> tuple[Dependencies, list[StageNode]]:
    """Every task counts, used or not: the whole file is checked wherever it goes."""
    workspace, diagnostics = checked_workspace(path)
    root = workspace.module(path)
    found, nodes = Dependencies(root.file, root.file.parent, list(root.pipelines), diagnostics), []
    for module in root.with_imports():
        found.files.add(module.file)
        found.variables.update((module.file, name) for name, each in module.state.items() if each.persistent)
        for task in module.names.values():
            if isinstance(task, ir.Task) and isinstance(run := task.action, ir.Run):
                if task.action_file:
                    found.files.add(_plain(task.action_file))
                node = StageNode(id=task.name, stage=run.stage, program=run.program, env=task.env)
                nodes.append(replace(node, module=str(task.file)))
    return found, nodes


def _of_graph(path: Path) -> tuple[Dependencies, list[StageNode]]:
    compiled = compile_file(path)
    graph = compiled.graph
    found = Dependencies(path.resolve(), compiled.folder, [graph.name], compiled.diagnostics)
    homes = (home_of(graph, compiled.folder, key) for key, each in graph.state.items() if each.persistent)
    found.variables = {(_plain(file), name) for file, name in homes}
    return found, [node for node in all_nodes(graph) if isinstance(node, StageNode)]


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))

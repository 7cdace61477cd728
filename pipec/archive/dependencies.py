"""What a source or graph needs in order to run elsewhere, found without running any of it."""

import os
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pipec.api.compile import checked_workspace
from pipec.archive.manifest import Package
from pipec.filesystem import invalid
from pipec_compiler import ir
from pipec_grammar.diagnostic import Diagnostic
from pipec_model.graph import stages
from pipec_model.graph.nodes import Graph, StageNode, all_nodes
from pipec_runtime.cache.code import Code
from pipec_runtime.environments.recipes import recipe_of
from pipec_runtime.store.variables import home_of


class Dependencies(Struct):
    """Paths are absolute. Python code is looked for in `code_folders`, and `imports` are the names not found there."""

    entry: Path
    pipelines: list[str]
    diagnostics: list[Diagnostic]
    code_folders: set[Path] = set()
    files: set[Path] = set()
    variables: set[tuple[Path, str]] = set()
    stages: set[str] = set()
    imports: set[str] = set()

    @property
    def folders(self) -> set[Path]:
        """The folders whose places, one to another, an archive must keep."""
        return {*self.code_folders, *(file.parent for file in self.files), *(file.parent for file, _ in self.variables)}


def dependencies_of(path: Path) -> Dependencies:
    """Refuses a file with errors."""
    workspace, diagnostics = checked_workspace(path)
    root = workspace.module(path)
    found = Dependencies(root.file, [root.graph.name] if root.graph else list(root.pipelines), diagnostics)
    nodes: list[StageNode] = []
    for module in root.with_imports():
        found.files.add(module.file)
        nodes += _add_graph(found, module.file, module.graph) if module.graph else _add_source(found, module)
    code = Code(str(root.file.parent))
    for node in nodes:
        found.stages.add(node.stage)
        if node.stage == stages.PYTHON:
            files, imports = code.needs(node)
            found.files.update(files)
            found.imports |= imports if node.env is None else set()
        if node.env is not None and node.env.file is not None:
            try:
                found.files.update(map(Path, recipe_of(node, str(root.file.parent)).files))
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


def _add_source(found: Dependencies, module: ir.Module) -> Iterator[StageNode]:
    """Every task counts, used or not: the whole file is checked wherever it goes."""
    found.variables.update((module.file, name) for name, each in module.state.items() if each.persistent)
    found.code_folders.add(module.file.parent)
    for task in module.declared:
        if isinstance(task, ir.Task) and isinstance(run := task.action, ir.Run):
            if task.action_file:
                found.files.add(_plain(task.action_file))
            yield StageNode(id=task.name, stage=run.stage, program=run.program, env=task.env, module=str(task.file))


def _add_graph(found: Dependencies, file: Path, graph: Graph) -> Iterator[StageNode]:
    folder = Path(os.path.realpath(file.parent / graph.folder))
    homes = (home_of(graph, folder, key) for key, each in graph.state.items() if each.persistent)
    found.variables.update((_plain(home), name) for home, name in homes)
    found.code_folders.add(folder)
    for node in all_nodes(graph):
        if isinstance(node, StageNode):
            yield replace(node, module=str(folder / (node.module or file.name)))


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))

"""What a source or graph needs in order to run elsewhere, found without running any of it."""

import os
import sys
from importlib import metadata
from pathlib import Path

from msgspec import Struct

from pipec.api.compile import checked_workspace, compile_file
from pipec.archive.manifest import Package
from pipec.filesystem import is_graph_file
from pipec_compiler import ir
from pipec_grammar.diagnostic import Diagnostic
from pipec_model.graph import stages
from pipec_model.graph.nodes import StageNode, all_nodes
from pipec_runtime.cache.code import Code
from pipec_runtime.store.variables import home_of


class Needs(Struct):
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


def needs_of(path: Path) -> Needs:
    """Refuses a file with errors."""
    needs, nodes = _of_graph(path) if is_graph_file(path) else _of_source(path)
    needs.files.add(needs.entry)
    code = Code(str(needs.folder))
    for node in nodes:
        needs.stages.add(node.stage)
        if node.stage == stages.PYTHON:
            files, imports = code.needs(node)
            needs.files.update(files)
            needs.imports |= imports
    return needs


def packages_for(needs: Needs) -> tuple[list[Package], list[str]]:
    """The installed packages behind the stages and imports, and the imports that none provides."""
    offered = metadata.entry_points(group=stages.ENTRY_POINT_GROUP)
    names = {"pipec", *(entry.dist.name for entry in offered if entry.dist and entry.name in needs.stages)}
    imports = sorted(needs.imports - sys.stdlib_module_names - {"pipec"})
    providers = metadata.packages_distributions() if imports else {}
    names.update(name for module in imports for name in providers.get(module, ()))
    packages = [Package(name, metadata.version(name)) for name in sorted(names)]
    return packages, [module for module in imports if module not in providers]


def _of_source(path: Path) -> tuple[Needs, list[StageNode]]:
    """Every task counts, used or not: the whole file is checked wherever it goes."""
    workspace, diagnostics = checked_workspace(path)
    root = workspace.module(path)
    needs, nodes = Needs(root.file, root.file.parent, list(root.pipelines), diagnostics), []
    for module in root.with_imports():
        needs.files.add(module.file)
        needs.variables.update((module.file, name) for name, each in module.state.items() if each.persistent)
        for task in module.names.values():
            if isinstance(task, ir.Task) and isinstance(run := task.action, ir.Run):
                if task.action_file:
                    needs.files.add(_plain(task.action_file))
                nodes.append(StageNode(id=task.name, stage=run.stage, program=run.program, module=str(task.file)))
    return needs, nodes


def _of_graph(path: Path) -> tuple[Needs, list[StageNode]]:
    compiled = compile_file(path)
    graph = compiled.graph
    needs = Needs(path.resolve(), compiled.folder, [graph.name], compiled.diagnostics)
    homes = (home_of(graph, compiled.folder, key) for key, each in graph.state.items() if each.persistent)
    needs.variables = {(_plain(file), name) for file, name in homes}
    return needs, [node for node in all_nodes(graph) if isinstance(node, StageNode)]


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))

"""The files that a server serves, each in its last good version."""

import os
import threading
from collections.abc import Container, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pipec.api.compile import Compiled, checked_workspace, compile_file, compile_pipeline, find_files, read_file
from pipec.api.diagnostics import Diagnostic, GraphInvalid, published
from pipec.api.watch import RecordingLoader
from pipec.filesystem import Loader, invalid, is_graph_file
from pipec_grammar.diagnostic import listed
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph
from pipec_model.graph.triggers import Trigger
from pipec_runtime.triggers.server_log import is_transient
from pipec_runtime.triggers.trigger import ServedTrigger


class Served(Struct, frozen=True, kw_only=True):
    """`diagnostics` and `problem` are about the file as it is now. If it is `stale`, the rest is from before."""

    name: str
    path: Path
    diagnostics: list[Diagnostic] = []
    problem: str | None = None
    stale: bool = False
    pipelines: dict[str, Compiled] = {}
    served_trigger: list[ServedTrigger] = []

    @property
    def triggers(self) -> list[Trigger]:
        return [each.trigger for each in self.served_trigger]

    @property
    def was_ever_good(self) -> bool:
        return self.problem is None or self.stale


class Catalogue:
    """`files` is replaced and never changed, so any thread may read it. `roots` are the real folders that are served.

    Making one raises `PipecError` if a path cannot be read.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list(paths)
        for path in self._paths:
            if not path.is_dir():
                read_file(path, Loader())
        self.roots = list(dict.fromkeys((path if path.is_dir() else path.parent).resolve() for path in self._paths))
        self.files: list[Served] = []
        self._compiled: dict[str, Served] = {}
        self._loaders: dict[Path, RecordingLoader] = {}
        self._found: list[Path] = []
        self._refreshing = threading.Lock()
        self.search()
        self.refresh()

    def search(self) -> None:
        """Look for new files, for the next `refresh`. In a folder that also holds data this may take long."""
        paths: dict[str, Path] = {}
        for path in find_files(each for each in self._paths if os.path.exists(each)):
            paths.setdefault(os.path.realpath(path), path)
        self._found = list(paths.values())

    def refresh(self) -> bool:
        """Compile again what has changed on disk, and tell whether anything had."""
        with self._refreshing:
            before = self._compiled
            paths = [path for path in self._found if os.path.exists(path)]
            files = [self._current(path, before.get(str(path))) for path in paths]
            self._loaders = {path: self._loaders[path] for path in paths}
            if len(files) == len(before) and all(each is before.get(each.name) for each in files):
                return False
            self._compiled = {served.name: served for served in files}
            listed_before, real_paths = {each.name: each for each in self.files}, set(map(os.path.realpath, paths))
            self.files = [_without_repeats(each, real_paths, listed_before.get(each.name)) for each in files]
            return True

    def find(self, pipeline: str, file: str | None = None) -> Compiled:
        files = [each for each in self.files if file in (None, each.name)]
        having = [each for each in files if pipeline in each.pipelines]
        if len(having) == 1:
            return having[0].pipelines[pipeline]
        if having:
            raise invalid(f"`{pipeline}` is in {listed(each.name for each in having)}; choose one as `file`")
        if file is not None and not files:
            raise invalid(f"the file `{file}` is not served")
        known = listed(dict.fromkeys(name for each in files for name in each.pipelines)) or "none"
        raise invalid(f"no pipeline `{pipeline}` is served; there are {known}")

    def graph_of(self, file: str, pipeline: str) -> Graph | None:
        """The graph that a run of this file and pipeline would get, if a request or a trigger can start one."""
        for served in self.files:
            sources = [(each.file, each.graph) for each in served.pipelines.values()]
            for source, graph in sources + [(each.source, each.graph) for each in served.served_trigger]:
                if source and graph.name == pipeline and os.path.realpath(source) == os.path.realpath(file):
                    return graph
        return None

    def _current(self, path: Path, before: Served | None) -> Served:
        if before and path in self._loaders and not self._loaders[path].is_out_of_date():
            return before
        load = self._loaders[path] = RecordingLoader()
        try:
            return compile_served(path, load)
        except PipecError as refusal:
            # The file is not at fault, so it must be read again without an edit.
            if is_transient(refusal):
                del self._loaders[path]
                raise
            load.record_missing_modules(refusal.found if isinstance(refusal, GraphInvalid) else ())
            last = before or Served(name=str(path), path=path.absolute())
            stale = before is not None and before.was_ever_good
            return replace(last, diagnostics=refusal.diagnostics, problem=refusal.message, stale=stale)


def _without_repeats(served: Served, real_paths: Container[str], before: Served | None) -> Served:
    """A graph's triggers would fire a second time if its source were served too, so then it has none."""
    if not (served.served_trigger and is_graph_file(served.path)):
        return served
    graph, folder = served.served_trigger[0].graph, served.served_trigger[0].folder
    source = graph.file and os.path.realpath(folder / graph.file)
    if not source or source not in real_paths or source == os.path.realpath(served.path):
        return served
    # A file counts as unedited for as long as it is the same object.
    return before if (quiet := replace(served, served_trigger=[])) == before and before is not None else quiet


def compile_served(path: Path, load: Loader) -> Served:
    """All of a file's pipelines and triggers. Raises `PipecError` if it has errors."""
    served_trigger = []
    if is_graph_file(path):
        compiled = compile_file(path, None, load)
        graph, folder = compiled.graph, compiled.folder
        pipelines, found = {graph.name: compiled}, compiled.diagnostics
        names = [trigger.name for trigger in graph.triggers]
        for trigger in graph.triggers:
            initial = graph.state[trigger.subject].initial if trigger.kind == "change" else None
            served_trigger.append(
                ServedTrigger(
                    trigger=trigger,
                    file=path,
                    graph=graph,
                    folder=folder,
                    source=compiled.file,
                    names_in_file=names,
                    initial=initial,
                )
            )
    else:
        workspace, found = checked_workspace(path, load)
        module = workspace.module(path)
        pipelines = {name: compile_pipeline(workspace, path, name) for name in module.pipelines}
        names = [trigger.name for trigger, _ in module.triggers]
        for trigger, pipeline in module.triggers:
            run = pipelines.get(trigger.pipeline) or compile_pipeline(workspace, pipeline.file, pipeline.name)
            initial = module.state[trigger.subject].initial if trigger.kind == "change" else None
            served_trigger.append(
                ServedTrigger(
                    trigger=trigger,
                    file=path,
                    graph=run.graph,
                    folder=run.folder,
                    source=run.file,
                    names_in_file=names,
                    initial=initial,
                )
            )
    if isinstance(load, RecordingLoader):
        load.record_missing_modules(found)
    diagnostics = [published(each) for each in found]
    return Served(
        name=str(path),
        path=path.absolute(),
        diagnostics=diagnostics,
        pipelines=pipelines,
        served_trigger=served_trigger,
    )

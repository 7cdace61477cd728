"""Finding and running `test` blocks."""

import time
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from pipec.api.compile import find_files
from pipec.api.diagnostics import GraphInvalid
from pipec.api.failures import Failure, failures_of
from pipec.filesystem import Loader, is_graph_file, refusing
from pipec.project import Project
from pipec_compiler.lower.tests import lower_tests
from pipec_compiler.workspace import Workspace, in_source_order
from pipec_grammar.diagnostic import Diagnostic, has_errors
from pipec_model.errors import PipecError
from pipec_model.graph.testing import Test
from pipec_runtime.driver.loop import Observer
from pipec_runtime.options import Options, Placement
from pipec_runtime.records.run import Error, RunStatus
from pipec_runtime.testing.runner import Unmet, try_test


class Outcome(Struct, kw_only=True):
    """How a test went. `status` is its run's, or None if that was refused. `failure` explains only a failed test."""

    file: str
    line: int
    title: str
    seconds: float = 0.0
    status: RunStatus | None = None
    passed: bool = False
    unmet: list[Unmet] = []
    failure: Failure | None = None


def find_tests(paths: Iterable[Path]) -> list[tuple[Path, Test]]:
    """The tests of these sources, and of those below these folders. An error in any of them raises `GraphInvalid`."""
    workspace = Workspace(Loader())
    tests: list[tuple[Path, Test]] = []
    diagnostics: list[Diagnostic] = []
    for path in find_files(paths):
        if not is_graph_file(path):
            with refusing(f"read {path}"):
                lowered, found = lower_tests(workspace, path)
            tests += [(path, test) for test in lowered]
            diagnostics += found
    if has_errors(diagnostics):
        raise GraphInvalid.of(in_source_order(diagnostics))
    return tests


def run_test(file: Path, test: Test, observer: Observer | None = None) -> Outcome:
    """Run it in its file's folder, with the settings that apply there and a store that is then thrown away."""
    outcome, began = Outcome(file=str(file), line=test.line, title=test.title), time.monotonic()
    with TemporaryDirectory(prefix="pipec-test-", ignore_cleanup_errors=True) as home, chdir(file.parent):
        project = Project(Path.cwd(), Path(home))
        try:
            with project.store() as store:
                result = try_test(store, test, _on_this_machine(project), observer)
        except PipecError as refusal:
            outcome.failure = Failure(Error(refusal.code, refusal.message, "", 0))
        else:
            outcome.status, outcome.unmet = result.status, result.unmet
            outcome.passed = not (result.unexpected or result.unmet)
            if not outcome.passed and result.status == "failed":
                outcome.failure = _failure(project, result.run_id)
    outcome.seconds = round(time.monotonic() - began, 3)
    return outcome


def _on_this_machine(project: Project) -> Options:
    """No cluster sees a test's temporary folder."""
    options = project.options(sync="normal", executor="threads")
    return replace(options, placements={name: Placement(prefix=x.prefix) for name, x in options.placements.items()})


def _failure(project: Project, run_id: str) -> Failure:
    """It names no log, as that goes with the store."""
    failure = failures_of(project, run_id, 1)[0][0]
    return replace(failure, step=failure.step and replace(failure.step, log=None))

"""`pipec test`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from pipec.api.failures import Failure
from pipec.api.test_blocks import Outcome, find_tests, run_test
from pipec.cli import options
from pipec.cli.console import EXIT_CANCELLED, EXIT_FAILED, command_console
from pipec.filesystem import invalid, write_file
from pipec.render.testing import closing_line, junit_xml, outcome_lines, outcomes_json
from pipec.render.text import counted, harmless
from pipec_model.errors import PipecError
from pipec_model.graph.testing import Test
from pipec_runtime.records.run import Error

app = typer.Typer()


@app.command()
def test(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", readable=False, help="Sources or folders. By default `.`")
    ] = None,
    wanted: Annotated[
        str | None, typer.Option("-k", metavar="TEXT", help="Only the tests with this in their title, in any case.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Also write a JUnit XML report.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run the test blocks in sources."""
    with command_console(as_json) as console:
        console.reserve_output()
        paths = paths or [Path()]
        try:
            tests = _chosen(find_tests(paths), wanted)
        except PipecError as refusal:
            # Otherwise an earlier report would stay, and speak for tests that did not run.
            failure = Failure(Error(refusal.code, refusal.message, "", 0))
            _write_report(junit, [Outcome(file=str(paths[0]), line=1, title="finding the tests", failure=failure)])
            raise
        outcomes: list[Outcome] = []
        for file, each in tests:
            outcomes.append(outcome := run_test(file, each))
            if not as_json:
                console.out.lines(outcome_lines(outcome, console.out.paint))
            if outcome.status == "cancelled":
                break
        if as_json:
            console.out.json(outcomes_json(outcomes))
        elif outcomes:
            console.out.line(closing_line(outcomes))
        else:
            places = harmless(", ".join(f"`{path}`" for path in paths))
            console.out.line(f'There are no tests in {places}. Add one, as in `test "it runs" {{ run Main }}`.')
        _write_report(junit, outcomes)
        if not all(each.passed for each in outcomes):
            raise typer.Exit(EXIT_CANCELLED if outcomes[-1].status == "cancelled" else EXIT_FAILED)


def _chosen(tests: list[tuple[Path, Test]], wanted: str | None) -> list[tuple[Path, Test]]:
    if wanted is None:
        return tests
    chosen = [(file, test) for file, test in tests if wanted.casefold() in test.title.casefold()]
    if not chosen:
        raise invalid(f"no test has `{wanted}` in its title; -k looked at {counted(len(tests), 'test')}")
    return chosen


def _write_report(path: Path | None, outcomes: Sequence[Outcome]) -> None:
    if path is not None:
        write_file(path, junit_xml(outcomes))

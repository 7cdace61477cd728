"""The values that a shell's completion offers. Every command loads this, so the heavy imports are local."""

from contextlib import suppress
from pathlib import Path

import typer

from pipec.filesystem import SOURCE_SUFFIX, Loader
from pipec_model.errors import PipecError


def codes() -> list[str]:
    from pipec.api.explaining import explanations

    return [key for each in explanations() for key in (each.code, each.name)]


def pipelines(context: typer.Context) -> list[str]:
    """Those of the source on the command line. It is only parsed, so that no plug-in is imported."""
    from pipec_grammar import syntax
    from pipec_grammar.parser.parse import ParseError, decode, parse_file

    # While an option lacks its value, the parser leaves the arguments before it unassigned.
    for word in (str(context.params.get("file")), *context.args):
        if word.endswith(SOURCE_SUFFIX):
            with suppress(OSError, ParseError):
                tree = parse_file(decode(word, Loader()(Path(word).expanduser())))
                return [each.name.text for each in tree.declarations if isinstance(each, syntax.Pipeline)]
    return []


def runs() -> list[str]:
    from pipec.api.history import list_runs
    from pipec.project import Project

    try:
        return ["last", *(run.run_id for run in list_runs(Project.at()))]
    except PipecError:
        return []

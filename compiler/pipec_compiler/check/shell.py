"""A `shell` action, whose arguments and file outputs become the script's variables."""

from pipec_compiler import ir
from pipec_compiler.check.context import Scope
from pipec_compiler.check.contracts import check_arguments
from pipec_compiler.check.names import DUPLICATE_NAME
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label, Report
from pipec_grammar.source import Span
from pipec_model.graph.nodes import Program
from pipec_model.graph.stages import SHELL, UNNAMED_FILE
from pipec_model.values.types import is_path

# Variables that bash sets, or that change how it reads and runs a script.
_BASH_VARIABLES = frozenset(
    """
    _ BASH BASHOPTS BASHPID CDPATH COLUMNS COMPREPLY COPROC DIRSTACK ENV EPOCHREALTIME EPOCHSECONDS EUID EXECIGNORE
    FUNCNAME FUNCNEST GLOBIGNORE GLOBSORT GROUPS HISTCMD HOME HOSTNAME HOSTTYPE IFS LANG LINENO LINES MACHTYPE MAPFILE
    OLDPWD OPTARG OPTERR OPTIND OSTYPE PATH PIPESTATUS POSIXLY_CORRECT PPID PS0 PS1 PS2 PS3 PS4 PWD RANDOM REPLY
    SECONDS SHELL SHELLOPTS SHLVL SRANDOM TIMEFORMAT TMOUT TMPDIR UID
    """.split()  # noqa: SIM905
)
_BASH_PREFIXES = ("BASH_", "COMP_", "LC_")


def check_shell(written: syntax.Script, scope: Scope) -> ir.Run:
    task, context = scope.node, scope.context
    arguments = check_arguments(written.arguments, scope)
    variables: dict[str, Span] = {}
    for argument in arguments:
        variables[argument.name] = argument.span
        _check_variable(
            argument.name,
            argument.span,
            context.advice(f"rename it, or pass it as `with other = {argument.value}`", "rename it"),
            context.report,
        )
    for port in task.outputs.values():
        if not is_path(port.type):
            continue
        name = UNNAMED_FILE if task.unnamed else port.name
        if name not in variables:
            _check_variable(name, port.span, "rename the output", context.tolerate)
            continue
        message = f"the script's `${name}` would be both an argument and the path of an output"
        help = "rename one of them, or pass the argument under another name using `with`"
        related = [Label(port.span, "the output is here")]
        context.tolerate(DUPLICATE_NAME.at(variables[name], message, help=help, related=related))
    source = context.read(written.text) if written.external else None
    return ir.Run(SHELL, arguments, Program(text=source.text if source else written.text.value))


def _check_variable(name: str, span: Span, help: str, report: Report) -> None:
    if not (name.isascii() and name.isidentifier()):
        report(DUPLICATE_NAME.at(span, f"a script cannot have a variable called `{name}`", help=help))
    elif name in _BASH_VARIABLES or name.startswith((*_BASH_PREFIXES, "PIPEC_")):
        owner = "pipec" if name.startswith("PIPEC_") else "bash"
        report(DUPLICATE_NAME.at(span, f"in a script, `${name}` belongs to {owner}", help=help))

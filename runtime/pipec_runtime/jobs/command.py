"""A step's work as plain data, which an environment can wrap and any backend can run."""

from msgspec import Struct

from pipec_runtime.jobs.job import StepError


class Command(Struct):
    """A bash script, with all that it is given.

    `variables` are the script's own and `exports` also reach its children; a value of None is unset. `setup` is bash
    that runs before the script, on one line. `captures` says that standard output is the result, and is not logged.

    `inputs` are the paths that a container must show read-only, and `outputs` those where the script may leave results.
    `patterns` match more results in the step's folder.

    `wrapper` holds the words before `bash FILE`. A wrapper that `detaches` the script passes no signal on to it, as a
    container's client does not.
    """

    script: str
    cwd: str
    variables: dict[str, str | list[str]] = {}
    exports: dict[str, str | None] = {}
    captures: bool = False
    inputs: list[str] = []
    outputs: list[str] = []
    patterns: list[str] = []
    setup: str = ""
    wrapper: tuple[str, ...] = ()
    detaches: bool = False


def quote(text: str, what: str = "a path") -> str:
    """One word of bash, on one line, that stands for exactly this text."""
    if "\0" in text:
        raise StepError("step_failed", f"{what} holds a NUL character, which bash cannot keep; pass it in a file")
    return "$'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"

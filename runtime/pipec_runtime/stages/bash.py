"""Runs a script under bash, with values that stay values."""

import os
import re
import select
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import IO

from pipec_runtime.jobs.job import Job, StepError
from pipec_runtime.jobs.logs import CHUNK_BYTES, PIPE_BYTES, Log
from pipec_runtime.stages.lines import LineFeeder
from pipec_runtime.stages.prefixes import GREETING, prefixed_command, script_file
from pipec_runtime.stages.process_groups import ANNOUNCE, EXTRA_DESCRIPTOR, ProcessGroup
from pipec_runtime.stages.shell_errors import REPORT_FAILURE, ScriptPlace

MAX_OUTPUT_BYTES = 64 * 2**20

_EXIT_CHECK_MILLISECONDS = 50
_INPUT_DESCRIPTOR = EXTRA_DESCRIPTOR + 1
_SCRIPT_FILE = f"/dev/fd/{EXTRA_DESCRIPTOR}"
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def run_script(
    job: Job,
    script: str,
    variables: Mapping[str, str | list[str]],
    group: ProcessGroup,
    *,
    capture: bool,
    forward: Callable[[bytes], None] | None = None,
    feeder: LineFeeder | None = None,
) -> bytes:
    """Run it to its end, or raise `StepError`.

    Standard output is given back if captured, passed to `forward` as it comes, and logged if neither.
    """
    place = ScriptPlace(job.task.node, script_file(job) if job.task.prefix else _SCRIPT_FILE)
    source = _source(job, "\n" * (place.first_line - 1) + script, variables)
    with ExitStack() as cleanup:
        command = []
        if job.task.prefix:
            cleanup.callback(group.end)
            command, source = prefixed_command(job, source, group, is_fed=feeder is not None), b'exec "$@"\n'
        file = cleanup.enter_context(_nameless_file(job))
        file.write(_preamble(is_fed=feeder is not None) + source)
        file.seek(0)
        log, output = Log(job), bytearray()
        cleanup.callback(log.close)

        def to_log(data: bytes) -> None:
            log.write(place.named_in(data))

        def to_output(data: bytes) -> None:
            if forward:
                forward(data)
            if capture:
                output.extend(data)
            if len(output) > MAX_OUTPUT_BYTES:
                limit = f"{MAX_OUTPUT_BYTES // 2**20} MiB"
                raise StepError("limit_exceeded", f"the script's result is over {limit}; write it to a `File` output")

        readers: dict[int, Callable[[bytes], None]] = {}
        writers = []
        with ExitStack() as ours:
            for sink in (to_output, to_log) if capture or forward else (to_log,):
                reader, writer = os.pipe()
                cleanup.callback(os.close, reader)
                ours.callback(os.close, writer)
                readers[reader] = sink
                writers.append(writer)
            extra = [file.fileno()]
            if feeder:
                extra.append(cleanup.enter_context(feeder))
                ours.callback(os.close, extra[-1])
            arguments = ["-euo", "pipefail", _SCRIPT_FILE, *command]
            pid = group.start(arguments, writers[0], writers[-1], *extra)
            if feeder:
                feeder.start(GREETING if command else b"")
        status = os.waitstatus_to_exitcode(_follow(pid, group, readers))
    if status or group.cancelled:
        raise place.failure(status, log.tail, list(variables))
    return bytes(output)


def _nameless_file(job: Job) -> IO[bytes]:
    """A script holds its arguments, so it gets no name by which it could outlast a killed run."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("script"), "r+b")
    return tempfile.TemporaryFile(dir=job.task.place.files)


def _preamble(*, is_fed: bool) -> bytes:
    take_input = f"exec <&{_INPUT_DESCRIPTOR} {_INPUT_DESCRIPTOR}<&-; " if is_fed else ""
    return f"{ANNOUNCE}; exec {EXTRA_DESCRIPTOR}<&-; {take_input}".encode()


def _source(job: Job, script: str, variables: Mapping[str, str | list[str]]) -> bytes:
    """All on one line, so that `eval` numbers the script's lines from 1 and its syntax errors quote no value."""
    commands = [
        f"cd {_quote(job.task.place.cwd, 'the folder')}",
        f"export PIPEC_STEP_DIR={_quote(job.folder, 'the folder')}",
    ]
    for name, value in variables.items():
        if not _VARIABLE_NAME.fullmatch(name):
            raise StepError("step_failed", f"`{name}` cannot be the name of a shell variable")
        what = f"`{name}`"
        word = _quote(value, what) if isinstance(value, str) else f"({' '.join(_quote(v, what) for v in value)})"
        # An inherited variable of that name would carry the value into the environment, where its size is limited.
        commands += [f"unset -v {name}", f"{name}={word}"]
    return "; ".join([*commands, REPORT_FAILURE, f"eval {_quote(script, 'the script')}\n"]).encode(
        "utf-8", "surrogateescape"
    )


def _quote(text: str, what: str) -> str:
    if "\0" in text:
        raise StepError("step_failed", f"{what} holds a NUL character, which bash cannot keep; pass it in a file")
    return "$'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


def _follow(pid: int, group: ProcessGroup, readers: dict[int, Callable[[bytes], None]]) -> int:
    """Pass the pipes' data on until bash exits, end its group, and give its wait status."""
    poll = select.poll()
    for reader in readers:
        poll.register(reader, select.POLLIN)
    exited = status = 0
    try:
        while not exited:
            for reader, _ in poll.poll(_EXIT_CHECK_MILLISECONDS):
                if data := os.read(reader, CHUNK_BYTES):
                    readers[reader](data)
                else:
                    poll.unregister(reader)
                    del readers[reader]
            if readers and group.ending:
                continue
            # A background child may hold the pipes open for ever, so their end is not waited for.
            exited, status = os.waitpid(pid, os.WNOHANG if readers else 0)
    finally:
        group.end()
        if not exited:
            os.waitpid(pid, 0)
    for reader, events in poll.poll(0):
        if events & select.POLLIN:
            readers[reader](os.read(reader, PIPE_BYTES))
    return status

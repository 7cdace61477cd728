"""Runs a command on this machine, and passes on what it prints."""

import os
import select
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO

from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Job, StepError
from pipec_runtime.jobs.logs import CHUNK_BYTES, PIPE_BYTES, Log
from pipec_runtime.jobs.needs import Usage
from pipec_runtime.jobs.process_groups import ANNOUNCE, EXTRA_DESCRIPTOR, ProcessGroup, idle_shell_memory
from pipec_runtime.jobs.usage import ScriptMeter
from pipec_runtime.stages.bash_source import BASH_FLAGS, bash_source, in_its_environment
from pipec_runtime.stages.lines import LineFeeder
from pipec_runtime.stages.prefixes import GREETING, script_file, wrapped_words
from pipec_runtime.stages.shell_errors import ScriptSource
from pipec_runtime.stages.writers import await_writers, may_leave_writers

MAX_OUTPUT_BYTES = 64 * 2**20

_EXIT_CHECK_MILLISECONDS = 50
_INPUT_DESCRIPTOR = EXTRA_DESCRIPTOR + 1
_SCRIPT_FILE = f"/dev/fd/{EXTRA_DESCRIPTOR}"

_Readers = dict[int, Callable[[bytes], None]]


def run_command(
    job: Job,
    command: Command,
    group: ProcessGroup,
    *,
    forward: Callable[[bytes], None] | None = None,
    feeder: LineFeeder | None = None,
) -> bytes:
    """Run it to its end in the job's environment, or raise `StepError`.

    Standard output is given back if captured, passed to `forward` as it comes, and logged if neither.
    """
    command, capture = in_its_environment(job, command), command.captures
    place = ScriptSource(job.task.node, script_file(job) if command.wrapper else _SCRIPT_FILE)
    source = bash_source(job, command, place.first_line)
    with ExitStack() as cleanup:
        words = []
        if command.wrapper:
            cleanup.callback(shutil.rmtree, job.backend_folder, ignore_errors=True)
            cleanup.callback(group.end)
            words, source = wrapped_words(job, command, source, group, is_fed=feeder is not None), b'exec "$@"\n'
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
                raise output_too_large()

        readers: _Readers = {}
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
            arguments = [*BASH_FLAGS, _SCRIPT_FILE, *words]
            pid = group.start(arguments, writers[0], writers[-1], *extra)
            if feeder:
                feeder.start(GREETING if command.detaches else b"")
        try:
            status, usage = _follow(pid, group, readers)
            # Under a wrapper, the script's own file does the waiting.
            if not (status or command.wrapper) and may_leave_writers(command) and group.has_members():
                status = _follow_writers(await_writers(command, job.folder, pid), group, readers, to_log)
        finally:
            group.end()
        _read_the_rest(readers)
    # What was measured of a detached script is only its client.
    job.usage = None if command.detaches else usage
    if status or group.cancelled:
        raise place.failure(os.waitstatus_to_exitcode(status), log.tail, list(command.variables))
    return bytes(output)


def output_too_large() -> StepError:
    limit = f"{MAX_OUTPUT_BYTES // 2**20} MiB"
    return StepError("limit_exceeded", f"the script's result is over {limit}; write it to a `File` output")


def _nameless_file(job: Job) -> IO[bytes]:
    """A script holds its arguments, so it gets no name by which it could outlast a killed run."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("script"), "r+b")
    return tempfile.TemporaryFile(dir=job.task.place.files)


def _preamble(*, is_fed: bool) -> bytes:
    take_input = f"exec <&{_INPUT_DESCRIPTOR} {_INPUT_DESCRIPTOR}<&-; " if is_fed else ""
    return f"{ANNOUNCE}; exec {EXTRA_DESCRIPTOR}<&-; {take_input}".encode()


def _follow(pid: int, group: ProcessGroup, readers: _Readers) -> tuple[int, Usage]:
    """Pass the pipes' data on until bash exits, and give its wait status and what it used."""
    poll, meter = _poll_of(readers), ScriptMeter(pid)
    exited = 0
    try:
        while not exited:
            for reader, _ in poll.poll(_EXIT_CHECK_MILLISECONDS):
                if data := os.read(reader, CHUNK_BYTES):
                    readers[reader](data)
                else:
                    poll.unregister(reader)
                    del readers[reader]
            if readers:
                meter.sample_if_due()
                if group.ending:
                    continue
            # A background child may hold the pipes open for ever, so their end is not waited for.
            exited, status, reaped = os.wait4(pid, os.WNOHANG if readers else 0)
    finally:
        if not exited:
            group.end()
            os.waitpid(pid, 0)
    return status, meter.usage(reaped, idle_shell_memory())


def _follow_writers(source: str, group: ProcessGroup, readers: _Readers, to_log: Callable[[bytes], None]) -> int:
    """Run `await_writers` while what they print is still passed on. If `group` is cancelled, it has none left."""
    waiter = ProcessGroup(group.environment)
    with ExitStack() as cleanup:
        cleanup.callback(waiter.end)
        reader, writer = os.pipe()
        cleanup.callback(os.close, reader)
        with open(writer, "wb", 0):
            pid = waiter.start(["-c", f"{ANNOUNCE}; {source}"], writer, writer)
        status, _ = _follow(pid, waiter, readers | {reader: to_log})
        _read_the_rest({reader: to_log})
    return status


def _read_the_rest(readers: _Readers) -> None:
    for reader, events in _poll_of(readers).poll(0) if readers else ():
        if events & select.POLLIN:
            readers[reader](os.read(reader, PIPE_BYTES))


def _poll_of(readers: _Readers) -> "select.poll":
    poll = select.poll()
    for reader in readers:
        poll.register(reader, select.POLLIN)
    return poll

"""Process groups that outlive neither their step nor this process.

A killed process cannot clean up, so a watcher in a session of its own reads a pipe that only this process keeps open.
Each script announces its group there before it lets go of the pipe, which leaves no moment when it is unknown. When
the pipe closes, the watcher kills the groups that were not withdrawn, and removes their leases. A wrapper such as
`srun` is first asked to end, since only it can give back what it holds elsewhere.
"""

import fcntl
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache, partial
from itertools import count

from pipec_runtime.jobs.job import StepError
from pipec_runtime.jobs.usage import peak_of

GRACE_SECONDS = 1.0
# A script's first commands. Its standard input is the watcher's pipe until then.
ANNOUNCE = 'echo "$$ alive" >&0; exec </dev/null'
EXTRA_DESCRIPTOR = 3

# Python ignores the first two, and whatever started it may have ignored the others.
_RESET = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM)
_RUN_PYTHON = "import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {0}; {0}.{1}"
_WATCH = """
cd /
while read -r number kind path; do
    case $kind in
        alive) groups[number]=-$number;;
        wraps) wrappers[number]=1;;
        leased) printf -v path %b "$path"; leases[number]=$path;;
        returned) unset "leases[number]";;
        *) unset "groups[number]" "wrappers[number]";;
    esac
done
[[ ${leases[*]} ]] && command -p rm -f -- "${leases[@]}"
for number in "${!groups[@]}"; do [[ ${wrappers[number]} ]] || kill -KILL -- "-$number"; done
[[ ${wrappers[*]} ]] && kill -TERM -- "${groups[@]}" && command -p sleep 5
kill -KILL -- "${groups[@]}"
"""


class ProcessGroup:
    """One script or worker, and all that it starts. Any thread may call `cancel`, before or after `start`."""

    def __init__(self, environment: Mapping[bytes, bytes] = os.environb) -> None:
        self.environment = environment
        self.cancelled = False
        # Asked to end but not yet killed: its processes may still be tidying up.
        self.ending = False
        self._leader: int | None = None
        self._lease: tuple[int, str] | None = None
        self._lock = threading.Lock()

    def start(self, arguments: list[str], stdout: int, stderr: int, *extra: int) -> int:
        """Start bash on a script that begins with `ANNOUNCE`, and give its process id.

        It has `extra` as `EXTRA_DESCRIPTOR` and those after it.
        """
        with self._lock:
            if self.cancelled:
                raise StepError("step_failed", "the step was cancelled")
            self._leader = _spawn_bash(
                arguments, self.environment, _watcher.pipe(self.environment), stdout, stderr, *extra
            )
            if self._lease is not None:
                _watcher.tell(b"%d wraps" % self._leader)
            return self._leader

    def start_python(self, module: str, call: str, output: int, extra: int) -> int:
        command = python_words(module, call)
        return self.start(["-c", f'{ANNOUNCE}; exec "$@"', "pipec", *command], output, output, extra)

    def lease(self, path: str) -> None:
        """Have a file removed before the group is signalled, for processes that signals cannot reach."""
        with self._lock:
            self._lease = _watcher.lease(path, self.environment), path

    def has_members(self) -> bool:
        """Once its leader has been reaped, whether anything is left of it."""
        return self._leader is not None and _signal(self._leader, 0)

    def cancel(self) -> None:
        """Ask the group to end, and kill it shortly after. Does not block."""
        if self.cancelled:
            return
        self._stop(signal.SIGTERM)
        timer = threading.Timer(GRACE_SECONDS, self._stop, [signal.SIGKILL])
        timer.daemon = True
        timer.start()

    def end(self) -> None:
        """Kill what is left of the group, and never signal its id again."""
        with self._lock:
            self._remove_lease()
            if self._lease is not None:
                _watcher.tell(b"%d returned" % self._lease[0])
                self._lease = None
            if self._leader is not None:
                _signal(self._leader, signal.SIGKILL)
                _watcher.tell(b"%d" % self._leader)
                self._leader = None

    def _stop(self, number: int) -> None:
        with self._lock:
            self.cancelled, self.ending = True, number == signal.SIGTERM
            self._remove_lease()
            if self._leader is not None:
                _signal(self._leader, number)

    def _remove_lease(self) -> None:
        if self._lease is not None:
            with suppress(OSError):
                os.remove(self._lease[1])


def python_words(module: str, call: str) -> list[str]:
    """The command for a fresh interpreter with this one's search path, which makes that call of the module's."""
    flags = ["-u", "-Xutf8"] if sys.flags.utf8_mode else ["-u"]
    return [sys.executable, *flags, "-c", _RUN_PYTHON.format(module, call), *map(str, sys.path)]


def how_it_ended(status: int) -> str:
    """`status` is an exit code, or the negative number of a signal."""
    return (
        f"exited with code {status}" if status >= 0 else f"was ended by signal {-status} ({signal.strsignal(-status)})"
    )


def end_watcher() -> None:
    """For a process that is not pipec's own, once all its groups have ended. The next group starts another."""
    _watcher.end()


def idle_shell_memory() -> int:
    """The bytes that a bash takes which does nothing, as the watcher shows."""
    _watcher.memory = _watcher.memory or peak_of(_watcher.pid)
    return _watcher.memory


class _Watcher:
    def __init__(self) -> None:
        self.memory = 0
        self._lock = threading.Lock()
        self.pid = 0
        self._leases = count()
        self._pipe: int | None = None

    def pipe(self, environment: Mapping[bytes, bytes]) -> int:
        with self._lock:
            if self._pipe is None or os.waitpid(self.pid, os.WNOHANG)[0]:
                self._pipe = None
                self._pipe = self._start(environment.get(b"PATH", os.defpath.encode()))
            return self._pipe

    def lease(self, path: str, environment: Mapping[bytes, bytes]) -> int:
        self.pipe(environment)
        number = next(self._leases)
        escaped = re.sub(rb"[\s\\]", lambda found: b"\\x%02x" % ord(found[0]), os.fsencode(path))
        self.tell(b"%d leased %s" % (number, escaped))
        return number

    def tell(self, line: bytes) -> None:
        if self._pipe is not None:
            with suppress(BrokenPipeError):
                os.write(self._pipe, line + b"\n")

    def end(self) -> None:
        with self._lock:
            if self._pipe is not None:
                os.close(self._pipe)
                self._pipe = None
                os.waitpid(self.pid, 0)

    def disown(self) -> None:
        """A forked child must not keep the pipe open, or the watcher would wait for it too."""
        if self._pipe is not None:
            os.close(self._pipe)
        self._lock, self._pipe = threading.Lock(), None

    def _start(self, search_path: bytes) -> int:
        reader, writer = os.pipe()
        try:
            with open(os.devnull, "wb") as null:
                self.pid = _spawn_bash(
                    ["--norc", "-c", _WATCH], {b"PATH": search_path}, reader, null.fileno(), null.fileno()
                )
        except BaseException:
            os.close(writer)
            raise
        finally:
            os.close(reader)
        return writer


def _spawn_bash(arguments: list[str], environment: Mapping[bytes, bytes], *streams: int) -> int:
    """In a new session there is no terminal, so a command that wants one fails rather than waits."""
    with ExitStack() as copies:
        actions = []
        for number, stream in enumerate(streams):
            if stream < number:
                # An earlier stream is about to take its place.
                stream = fcntl.fcntl(stream, fcntl.F_DUPFD_CLOEXEC, len(streams))
                copies.callback(os.close, stream)
            actions.append((os.POSIX_SPAWN_DUP2, stream, number))
        bash = _bash(environment.get(b"PATH"))
        spawn = partial(os.posix_spawn, bash, ["bash", *arguments], environment, file_actions=actions, setsigdef=_RESET)
        try:
            return spawn(setsid=True)
        except NotImplementedError:
            # Python built for an old C library, as conda's is. With these blocked, reading the terminal fails too.
            return spawn(setpgroup=0, setsigmask=(signal.SIGTTIN, signal.SIGTTOU))


@cache
def _bash(path: bytes | None) -> str:
    if found := shutil.which("bash", path=None if path is None else os.fsdecode(path)):
        return os.path.abspath(found)
    raise StepError("step_failed", "the step needs `bash`, which is not on the PATH")


def _signal(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


_watcher = _Watcher()
os.register_at_fork(after_in_child=_watcher.disown)

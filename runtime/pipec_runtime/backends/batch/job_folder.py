"""The files through which a batch job and the run's process talk. They lie beside the step's folder, in `N.job`.

| File | Written by | Holds |
|---|---|---|
| `batch.sh` | The run | What is submitted: this try's values, and then `job.bash` |
| `step.sh` | The run | The step's command |
| `claim` | Whoever is first | The node that runs the try, or `(withdrawn)` |
| `stdout` | The job | Its standard output, if that is its result |
| `exit` | The job | A `Record`, one fact on each line, which is whole once its last line is `end` |

A job also leaves an empty file in the run's `notices` when it starts and ends, so that one listing covers all jobs.
"""

import fcntl
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from pipec_runtime.jobs.command import Command, quote
from pipec_runtime.jobs.job import Job
from pipec_runtime.jobs.needs import Usage
from pipec_runtime.stages.bash_source import bash_source
from pipec_runtime.stages.prefixes import script_file, write_script
from pipec_runtime.stages.shell_errors import ScriptSource

_WITHDRAWN = "(withdrawn)"
_LOG_END_BYTES = 2**16
_LONGEST_STEP_IN_A_NAME = 120
_TIMES = re.compile(r"(\d+)m(\d+)[.,](\d+)s")


class Record(Struct):
    """How a job's step ended, as its node saw it.

    `secret` is one that its result held, `missing` a variable that did not reach it, and `made` the outputs it left.
    """

    status: int | None = None
    signalled: bool = False
    woken: bool = False
    timed_out: bool = False
    unwritten: bool = False
    secret: str | None = None
    missing: str | None = None
    made: list[str] = []
    usage: Usage | None = None

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and not self.signalled

    @property
    def tells_all(self) -> bool:
        """Otherwise the batch system may have ended the job, and only it can say so."""
        return self.timed_out or self.missing is not None or (self.succeeded and not self.woken)


class JobFolder:
    def __init__(self, job: Job) -> None:
        run_files, step, number = job.task.place.files, job.step, job.number
        self.path = job.backend_folder
        self.script = job.batch_script
        self.step_script = script_file(job)
        self.output = f"{self.path}/stdout"
        # It is unique to the try, also among projects, so a job whose id was never recorded is found by it.
        shown = re.sub(r"[^\w\[\]/.-]", "_", step[-_LONGEST_STEP_IN_A_NAME:], flags=re.ASCII)
        self.name = f"{shown}.{os.path.basename(run_files)}.{sha256(os.fsencode(self.path)).hexdigest()[:10]}"
        self._notice = f"{notices_of(run_files)}/{number}"

    def write(self, job: Job, command: Command) -> None:
        for folder in (self.path, job.folder, os.path.dirname(self._notice)):
            os.makedirs(folder, exist_ok=True)
        node = job.task.node
        source = bash_source(job, command, ScriptSource(node, self.step_script).first_line)
        values: dict[str, str | Iterable[str]] = {
            "folder": self.path,
            "notice": self._notice,
            "words": write_script(job, command, source),
            "outputs": command.outputs,
            "captures": "yes" if command.captures else "",
            "timeout": "" if job.timeout is None else f"{job.timeout:f}",
            "python": sys.executable,
            "secrets": job.task.secrets,
            "needed": node.secrets,
            "mark": os.urandom(16).hex(),
        }
        lines = [
            f"pipec_{name}={quote(value) if isinstance(value, str) else '(' + ' '.join(map(quote, value)) + ')'}\n"
            for name, value in values.items()
        ]
        # A carriage return would make sbatch refuse the script as a DOS file.
        head = "".join(lines).replace("\r", "\\r")
        Path(self.script).write_bytes(b"#!/usr/bin/env bash\n" + os.fsencode(head) + _common_part())

    @contextmanager
    def locked_script(self) -> Iterator[int]:
        """A submitting command that inherits this keeps the lock, even if this process is killed."""
        with open(self.script, "r+b", 0) as script:
            # Some shared file systems have no locks. There the claim alone keeps a second job from acting.
            with suppress(OSError):
                fcntl.flock(script, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield script.fileno()

    def is_being_submitted(self) -> bool:
        try:
            with open(self.script, "rb", 0) as script:
                fcntl.flock(script, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def has_begun(self) -> bool:
        return os.path.exists(f"{self.path}/claim")

    def withdraw(self) -> bool:
        """Take the claim, and give whether the step is now sure never to act."""
        try:
            with open(f"{self.path}/claim", "x") as claim:
                claim.write(_WITHDRAWN)
        except FileExistsError:
            return Path(self.path, "claim").read_text(errors="replace") == _WITHDRAWN
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return True

    def unlink_step(self) -> None:
        """The supervisor of a detached script ends it once this file is gone."""
        with suppress(OSError):
            os.remove(self.step_script)

    def record(self) -> Record | None:
        try:
            lines = os.fsdecode(Path(self.path, "exit").read_bytes()).split("\n")
        except OSError:
            return None
        if "end" not in lines:
            return None
        facts: dict[str, list[str]] = {}
        for line in lines:
            word, _, rest = line.partition(" ")
            facts.setdefault("times" if _TIMES.fullmatch(word) else word, []).append(
                line if word[:1].isdigit() else rest
            )
        record = Record(
            signalled="signalled" in facts,
            woken="woken" in facts,
            timed_out="timeout" in facts,
            unwritten="unwritten" in facts,
            made=facts.get("made", []),
        )
        record.secret, record.missing = facts.get("secret", [None])[0], facts.get("missing", [None])[0]
        if "status" in facts:
            record.status = int(facts["status"][0])
        if "times" in facts:
            # The second line of `times` is the children's.
            seconds = sum(int(m) * 60 + float(f"{s}.{ms}") for m, s, ms in _TIMES.findall(facts["times"][-1]))
            peak = max((int(kib) * 1024 for kib in facts.get("peak", ())), default=None)
            record.usage = Usage(peak, round(seconds, 3))
        return record


def tidy_log(job: Job, source: ScriptSource) -> bytes:
    """Give the end of the job's log, in which bash's messages now name the script's own file."""
    with suppress(OSError), open(job.log, "r+b") as log:
        start = log.seek(max(log.seek(0, os.SEEK_END) - _LOG_END_BYTES, 0))
        written = log.read()
        if (named := source.named_in(written)) != written:
            log.seek(start)
            log.write(named)
            log.truncate()
        return named
    return b""


def notices_of(run_files: str) -> str:
    return f"{run_files}/notices"


def take_notices(run_files: str) -> Iterator[tuple[int, str]]:
    """Each job's number, with `started` or `ended`."""
    folder, names = notices_of(run_files), []
    with suppress(OSError):
        names = os.listdir(folder)
    for name in names:
        with suppress(OSError):
            os.remove(f"{folder}/{name}")
        number, _, event = name.partition(".")
        if number.isdecimal():
            yield int(number), event


@cache
def _common_part() -> bytes:
    return files(__package__).joinpath("job.bash").read_bytes()

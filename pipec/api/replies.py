"""Answers and signals. Leaving one is apart from carrying its run on, which another process may do."""

from typing import Any, Literal

from msgspec import UNSET, Struct

from pipec.api.compile import AnyPath
from pipec.api.resume import carry_on, with_copies
from pipec.filesystem import invalid, refusing_faults
from pipec.project import Project
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import MAX_NAME_LENGTH
from pipec_runtime.driver.attempt import Host
from pipec_runtime.history import queries
from pipec_runtime.records.run import Run
from pipec_runtime.records.user import current_user
from pipec_runtime.runs import reply
from pipec_runtime.runs.reply import Sent
from pipec_runtime.store import Store


class Delivery(Struct):
    """What became of a signal. If it was delivered, `step` of `run` took it.

    `problem` says why that run could not go on; the signal then stays with it until it is resumed.
    """

    status: Literal["delivered", "kept", "nobody_waits"]
    step: str | None = None
    run: Run | None = None
    problem: str | None = None


@refusing_faults()
def answer(
    run: str,
    step: str | None = None,
    *,
    value: Any = UNSET,
    decline: bool = False,
    by: str | None = None,
    output_dir: AnyPath | None = None,
) -> Run:
    """Answer a run's question with `value`, which is JSON data, or decline it. Among several, `step` names one.

    The run goes on in this process, unless it has one: then it is returned as it stands. `by` records who answered.
    A refusal raises `PipecError`.
    """
    project = Project.at()
    run_id = leave_answer(project, run, step, value, decline, named(by, current_user()))
    return with_copies(project, carry_on(project, run_id), output_dir)


@refusing_faults()
def signal(
    name: str,
    *,
    key: Any = None,
    data: Any = None,
    keep: bool = False,
    run: str | None = None,
    step: str | None = None,
    by: str | None = None,
) -> Delivery:
    """Give `data` to the longest waiter for that name and key, whose run goes on as after `answer`.

    If nobody waits the signal is dropped, or with `keep` stored for the next waiter. With `run`, and perhaps `step`,
    only a wait of theirs takes it. `by` records who sent it. A refusal raises `PipecError`.
    """
    project = Project.at()
    return follow_signal(project, leave_signal(project, name, key, data, keep, run, step, named(by, current_user())))


def named(person: str | None, through: str) -> str:
    """For the record. Nothing proves that a name is true, so it stands beside the account or route that gave it."""
    if person is None:
        return through
    if not (person.strip() and person.isprintable() and len(person) <= MAX_NAME_LENGTH):
        raise invalid(f"`by` must be a name of 1 to {MAX_NAME_LENGTH} printable characters")
    return f"{person.strip()} ({through})"


def leave_answer(project: Project, run: str, step: str | None, value: Any, decline: bool, by: str | None = None) -> str:
    """Gives the run's id."""
    with project.store() as store:
        return answer_in(store, run, step, value, decline, by)


def answer_in(store: Store, run: str, step: str | None, value: Any, decline: bool, by: str | None) -> str:
    if decline == (value is not UNSET):
        raise invalid("give either `value` or `decline`")
    return reply.answer(store, run, step, value, decline=decline, by=by)


def leave_signal(
    project: Project,
    name: str,
    key: Any,
    data: Any,
    keep: bool,
    run: str | None,
    step: str | None,
    by: str | None = None,
) -> Sent:
    with project.store() as store:
        return reply.send_signal(store, name, key, data, keep=keep, by=by, run=run, step=step)


def follow_signal(project: Project, sent: Sent, host: Host | None = None) -> Delivery:
    """A run that cannot go on is no refusal of the signal: a sender that tried again would send it twice."""
    if sent.run_id is None:
        return Delivery(sent.status)
    try:
        return Delivery(sent.status, sent.step, carry_on(project, sent.run_id, host))
    except PipecError as refusal:
        with project.store() as store:
            return Delivery(sent.status, sent.step, queries.outcome_of(store, sent.run_id), refusal.message)

"""Answering a question, and sending a signal. Both only leave the reply; `resume.carry_on` gets it taken."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Literal

from msgspec import Struct, json

from pipec_grammar.diagnostic import listed
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph, TaskNode, WaitNode, all_nodes
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import JSON, Field, Record, Type
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.history import queries
from pipec_runtime.inputs.text import read_text
from pipec_runtime.inputs.values import InputReader, log_warning
from pipec_runtime.jobs.secrets import refuse_secrets, secret_names
from pipec_runtime.records.hints import advice_for, answer_command, signal_command
from pipec_runtime.records.run import local_time
from pipec_runtime.records.signal_keys import signal_key
from pipec_runtime.records.step_ids import node_of
from pipec_runtime.records.user import current_user
from pipec_runtime.store import Store, mail, runs


class Question(Struct):
    """An open `ask`, or with the kind "signal" a `wait`, whose `text` is the signal's name. `type` is the reply's."""

    run_id: str
    pipeline: str
    step: str
    kind: str
    text: str
    key: str | None
    type: str
    choices: list[Any] | None
    since: str
    deadline: str | None


class Sent(Struct):
    """What became of a signal, and which step it woke, if any."""

    status: Literal["delivered", "kept", "nobody_waits"]
    run_id: str | None = None
    step: str | None = None


class Typed(Struct):
    """An answer as it was typed, to be read by the question's type."""

    text: str


def open_questions(store: Store, name: str | None = None, step: str | None = None) -> list[Question]:
    """Those of one run or step, or of all; the longest waiting first."""
    run = runs.find_run(store, name).number if name else None
    graphs: dict[str, Graph] = {}
    found = []
    for wait in mail.open_waits(store, time.time(), run, step):
        if wait.run_id not in graphs:
            graphs[wait.run_id] = queries.graph_of(store, wait.run_id)[0]
        type = str(reply_type(graphs[wait.run_id], wait.step))
        deadline = local_time(wait.deadline) if wait.deadline else None
        names = wait.run_id, wait.pipeline, wait.step, wait.kind, wait.text, wait.key
        found.append(Question(*names, type, wait.choices, local_time(wait.since), deadline))
    return found


def reply_type(graph: Graph, step: str) -> Type:
    node = node_of(graph, step)
    assert isinstance(node, TaskNode)
    return result_type(node, GraphTypes(graph.types))


def result_type(node: TaskNode, types: GraphTypes) -> Type:
    if not node.result or (isinstance(node, WaitNode) and node.returns is not None):
        return JSON
    if isinstance(node.result, str):
        return types.resolve(node.result)
    fields = {name: Field(types.resolve(port.type), port.default, port.doc) for name, port in node.result.items()}
    return Record(f"({', '.join(f'{name}: {field.type}' for name, field in fields.items())})", fields)


def answer(
    store: Store, name: str, step: str | None, value: Any, *, decline: bool = False, by: str | None = None
) -> str:
    """Answer the run's only open question, or the one of that step. Gives the run's id."""
    run = runs.find_run(store, name)
    graph = runs.stored_graph(store, run)
    with store.transaction():
        wait = _question(store, run, step)
        if not decline:
            type = reply_type(graph, wait.step)
            value = checked(value, type, f"the answer to `{wait.step}`")
            refuse_secrets(secret_names(all_nodes(graph)), value, "the answer")
            _require_choice(wait, value, conformer_on_disk(type))
        mail.give_reply(store, wait, mail.Reply(by or current_user(), None if decline else value, decline))
    return run.id


def send_signal(
    store: Store,
    name: str,
    key: Any,
    data: Any,
    *,
    keep: bool = False,
    by: str | None = None,
    run: str | None = None,
    step: str | None = None,
) -> Sent:
    """Wake the wait that `waiter_for` gives. With `keep`, the signal is stored for the next one if there is none."""
    if keep and run is not None:
        raise PipecError("input_invalid", "a signal for one run cannot be kept; leave out `keep` or `run`")
    stored_key = signal_key(checked(key, JSON, "the signal's key"))
    reply = mail.Reply(by or current_user(), checked(data, JSON, "the signal's data"))
    with store.transaction() if keep or store.path.exists() else nullcontext():
        waiter = waiter_for(store, name, key, run, step)
        if waiter is not None:
            graph = queries.graph_of(store, waiter.run_id)[0]
            refuse_secrets(secret_names(all_nodes(graph)), reply.value, "the signal's data")
            type = reply_type(graph, waiter.step)
            reply.value = checked(reply.value, type, f"the data for `{waiter.step}` of the run {waiter.run_id}")
            mail.give_reply(store, waiter, reply)
            return Sent("delivered", waiter.run_id, waiter.step)
        if keep:
            mail.keep_signal(store, name, stored_key, reply)
    return Sent("kept" if keep else "nobody_waits")


def waiter_for(store: Store, name: str, key: Any, run: str | None = None, step: str | None = None) -> mail.Wait | None:
    """The longest waiter for that name and key.

    With `run`, and perhaps `step`, it is a wait of theirs or a refusal, and a key that is left out matches any.
    """
    wanted = signal_key(checked(key, JSON, "the signal's key"))
    if run is None:
        if step is not None:
            raise PipecError("input_invalid", "a signal for one step needs its run too")
        return mail.longest_waiter(store, time.time(), name, wanted)
    found = runs.find_run(store, run)
    for wait in mail.open_waits(store, time.time(), found.number, step):
        if (wait.kind, wait.text) == ("signal", name) and wanted in (None, wait.key):
            return wait
    what = f"`{step}` of the run {found.id}" if step else f"the run {found.id}"
    signal = f"the signal `{name}`" + (f" with the key `{wanted}`" if wanted else "")
    raise PipecError("ask_closed", f"{what} does not wait for {signal}. The run is {found.status}")


def _question(store: Store, run: runs.StoredRun, step: str | None) -> mail.Wait:
    waits = mail.open_waits(store, time.time(), run.number, step)
    questions = [wait for wait in waits if wait.kind == "ask"]
    if len(questions) == 1:
        return questions[0]
    if questions:
        raise PipecError(
            "input_invalid",
            f"the run {run.id} has {len(questions)} open questions, {listed(each.step for each in questions)}."
            f" Name one: `{answer_command(run.id, questions[0].step)}`",
        )
    if waits:
        advice = f"`{waits[0].step}` waits for a signal: `{signal_command(waits[0].text, waits[0].key)}`"
        raise PipecError("ask_closed", f"the run {run.id} has no open question. {advice}")
    if step is not None:
        # This refuses a step that the run does not have.
        queries.show_run(store, run.id, step)
    what = f"`{step}` of the run {run.id}" if step else f"the run {run.id}"
    raise PipecError(
        "ask_closed",
        f"{what} has no open question: any that it had was answered, stopped or past its deadline."
        f" The run is {run.status}. {advice_for(run.id, run.status)}",
    )


def checked(value: Any, type: Type, what: str) -> Any:
    try:
        if isinstance(value, Typed):
            value = InputReader(log_warning).read(read_text(value.text, type), type, what)
        return conformer_on_disk(type)(value)
    except Mismatch as mismatch:
        raise PipecError("input_invalid", f"{what}: {mismatch}") from None


def _require_choice(wait: mail.Wait, value: Any, conform: Callable[[Any], Any]) -> None:
    def written(choice: Any) -> str:
        """As JSON, in which `true` is not `1`."""
        try:
            return json.encode(conform(choice), order="sorted").decode()
        except Mismatch:
            return json.encode(choice).decode()

    if wait.choices is not None and written(value) not in map(written, wait.choices):
        choices = listed((each if isinstance(each, str) else written(each) for each in wait.choices), "or")
        raise PipecError("input_invalid", f"the answer to `{wait.step}` must be {choices}, not {written(value):.80}")

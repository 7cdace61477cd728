"""Questions, answers and signals."""

import time
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import asdict

from pipec.api import replies, resume
from pipec.server.access import InProject, Sender, ServedProject, Within
from pipec.server.forms import NamedTypes, named_types
from pipec.server.routing import Body, Limit, Offset, Routes
from pipec_model.graph.nodes import WaitNode, all_nodes
from pipec_model.graph.type_names import GraphTypes
from pipec_runtime.driver.attempt import Host
from pipec_runtime.records.run import Run
from pipec_runtime.runs.reply import Question, open_questions, reply_type, result_type, waiter_for
from pipec_runtime.runs.reply import send_signal as leave_signal
from pipec_runtime.store import mail
from pipec_runtime.store.runs import stored_graph, unfinished_runs

routes = Routes()


class Answer(Body):
    """Either a `value` or `decline`. Among several questions, `step` names one. `by` says who answers."""

    step: str | None = None
    value: Any = UNSET
    decline: bool = False
    by: str | None = None


class Signal(Body):
    """With `run`, and perhaps `step`, only a wait of theirs takes it. `by` says who sends it."""

    name: str
    key: Any = None
    data: Any = None
    keep: bool = False
    run: str | None = None
    step: str | None = None
    by: str | None = None


class Ask(Question):
    """`types` has each type that `type` may name. `problem` says what is wrong with the run's file."""

    types: NamedTypes
    problem: str | None


class Asks(Struct):
    asks: list[Ask]
    total: int


@routes.add("GET /asks")
def list_asks(
    project: InProject, served_project: Within, run: str | None = None, offset: Offset = 0, limit: Limit = 1000
) -> Asks:
    """The open questions and waits of served pipelines, the longest waiting first."""
    asks = []
    with project.store() as store:
        served = {each.id: each for each in unfinished_runs(store) if served_project.serves(each)}
        graphs = {digest: stored_graph(store, each) for digest, each in {r.graph: r for r in served.values()}.items()}
        questions = [each for each in open_questions(store, run) if each.run_id in served]
    for question in questions[offset : offset + limit]:
        its_run = served[question.run_id]
        graph = graphs[its_run.graph]
        types = {**graph.types, **named_types([reply_type(graph, question.step)])}
        asks.append(Ask(**asdict(question), types=types, problem=served_project.problem_of(its_run)))
    return Asks(asks, len(questions))


@routes.add("POST /runs/{run}/answer")
def answer_question(project: InProject, served_project: Within, sender: Sender, run: str, body: Answer) -> Run:
    found = served_project.run(run)
    # In one transaction, so that the question which is checked is the one that is answered.
    with project.store() as store, store.transaction():
        graph = stored_graph(store, found)
        for wait in mail.open_waits(store, time.time(), found.number, body.step):
            if wait.kind == "ask" and body.value is not UNSET:
                served_project.check(body.value, reply_type(graph, wait.step), f"the answer to `{wait.step}`")
        replies.answer_in(store, found.id, body.step, body.value, body.decline, replies.named(body.by, sender))
    return resume.carry_on(project, found.id, Host(elsewhere=True))


@routes.add("POST /signals")
def send_signal(project: InProject, served_project: Within, sender: Sender, body: Signal) -> replies.Delivery:
    what = "the signal's data"
    with project.store() as store, store.transaction():
        if waiter := waiter_for(store, body.name, body.key, body.run, body.step):
            served_project.check(
                body.data, reply_type(stored_graph(store, served_project.run(waiter.run_id)), waiter.step), what
            )
        elif body.keep:
            _check_for_later_waiters(served_project, body, what)
        by = replies.named(body.by, sender)
        sent = leave_signal(store, body.name, body.key, body.data, keep=body.keep, by=by, run=body.run, step=body.step)
    return replies.follow_signal(project, sent, Host(elsewhere=True))


def _check_for_later_waiters(served_project: ServedProject, signal: Signal, what: str) -> None:
    for graph in (
        compiled.graph for served in served_project.catalogue.files for compiled in served.pipelines.values()
    ):
        for node in all_nodes(graph):
            if isinstance(node, WaitNode) and node.signal == signal.name:
                served_project.check(signal.data, result_type(node, GraphTypes(graph.types)), what)

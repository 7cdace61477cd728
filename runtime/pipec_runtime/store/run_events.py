"""Events for the triggers that watch a pipeline's runs.

Whoever records what a run came to also leaves an event for each such trigger, in the same transaction. It waits here
until a server serves that trigger, so it fires once, however long that takes.
"""

from pathlib import Path

from pipec_model.graph.nodes import Graph
from pipec_runtime.records.run import Error
from pipec_runtime.store import events, firings, triggers
from pipec_runtime.store.database import Store
from pipec_runtime.store.events import Event
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.triggers import IS_ON, NUMBER, TriggerId


def source_of(graph: Graph, folder: Path) -> Path:
    """The file that declares a pipeline, also when a graph that was built from it runs."""
    return folder / (graph.file or graph.name)


def announce_run(store: Store, run: StoredRun, source: Path, error: Error | None, now: float) -> None:
    """Tell of the status that the run has just come to."""
    question, is_news = None, True
    if run.status == "waiting":
        question, is_news = _new_question(store, run)
    elif run.status == "interrupted":
        is_news = _is_new(store, run, _interruption(run))
    else:
        firings.note_outcome(store, run.id, run.status)
        triggers.note_end_of_tick(store, run.number, run.status == "completed")
    if is_news:
        data = {"run_id": run.id, "pipeline": run.pipeline, "error": error, "question": question}
        event = Event(data=data, time=now, cause=f"after the run {run.id}", chain=events.chain_of(store, run.id))
        _announce(store, run.status, source, run.pipeline, event)


def announce_missed_tick(store: Store, source: Path, pipeline: str, tick: Event, error: Error) -> None:
    data = {"run_id": None, "pipeline": pipeline, "error": error, "question": None}
    _announce(store, "missed", source, pipeline, Event(data=data, time=tick.time, cause=f"the tick {tick.cause}"))


def interruption_is_announced(store: Store, run: StoredRun) -> bool:
    return bool(store.query("SELECT 1 FROM announcements WHERE run = ? AND what = ?", run.number, _interruption(run)))


def triggers_with_events(store: Store) -> list[TriggerId]:
    statement = (
        "SELECT file, name FROM triggers WHERE EXISTS (SELECT 1 FROM run_events WHERE trigger = triggers.number)"
    )
    return [TriggerId(*columns) for columns in store.query(statement)]


def take_oldest(store: Store, trigger: TriggerId) -> Event | None:
    """Inside the transaction that offers it to the trigger."""
    statement = f"SELECT number, event FROM run_events WHERE trigger = {NUMBER} ORDER BY number LIMIT 1"
    for number, data in store.query(statement, trigger.file, trigger.name):
        store.write("DELETE FROM run_events WHERE number = ?", number)
        event: Event = store.decode(data, Event)
        return event
    return None


def _announce(store: Store, kind: str, source: Path, pipeline: str, event: Event) -> None:
    statement = (
        "SELECT number, subject_file FROM triggers"
        f" WHERE served_since IS NOT NULL AND kind = ? AND subject = ? AND {IS_ON}"
    )
    for trigger, file in store.query(statement, kind, pipeline):
        if file == store.file_key(source):
            store.write("INSERT INTO run_events VALUES (NULL, ?, ?)", trigger, store.encode(event))


def _new_question(store: Store, run: StoredRun) -> tuple[str | None, bool]:
    """The oldest question that is not announced yet, and whether the run waits for anything new at all."""
    statement = "SELECT number, kind, text FROM waits WHERE run = ? AND reply IS NULL ORDER BY number"
    waits = store.query(statement, run.number)
    new = [(kind, text) for number, kind, text in waits if _is_new(store, run, f"wait {number}")]
    return next((text for kind, text in new if kind == "ask"), None), bool(new) or not waits


def _interruption(run: StoredRun) -> str:
    return f"interruption {run.attempts}"


def _is_new(store: Store, run: StoredRun, what: str) -> bool:
    return bool(store.write("INSERT OR IGNORE INTO announcements VALUES (?, ?)", run.number, what).rowcount)

"""A trigger with all that it needs to start a run, and what its expressions make of an event."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph, all_nodes
from pipec_model.graph.triggers import RUN_EVENTS, Trigger
from pipec_model.graph.type_names import GraphTypes
from pipec_model.schedules import zone_named
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression
from pipec_model.values.conform import Mismatch, conformer
from pipec_model.values.types import BOOL, JSON
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.files.values import conformer_on_disk
from pipec_runtime.inputs.values import InputReader
from pipec_runtime.jobs.secrets import secret_names
from pipec_runtime.records.signal_keys import signal_key
from pipec_runtime.store import Store
from pipec_runtime.store.events import Event
from pipec_runtime.store.run_events import source_of
from pipec_runtime.store.triggers import Registration, TriggerId, former_names


class ServedTrigger(Struct, kw_only=True):
    """`file` declares the trigger, as the user names it, and `source` the pipeline. `initial` is a watched value's.

    `names_in_file` are those of all the file's triggers. The methods that take an event raise `PipecError` if its
    data does not suit them.
    """

    trigger: Trigger
    file: Path
    graph: Graph
    folder: Path
    source: Path | None
    names_in_file: list[str]
    initial: Any = None

    def __str__(self) -> str:
        return f"{self.file}: {self.trigger.name}"

    @property
    def declared_in(self) -> Path:
        """The source file, also of a graph's trigger. Its folder is where the trigger's paths start."""
        is_graph = self.source is not None and self.source.resolve() == self.file.resolve()
        return source_of(self.graph, self.folder) if is_graph else self.file.parent.resolve() / self.file.name

    def id_in(self, store: Store) -> TriggerId:
        """After an edit of its `when`, it has its former name until a server has seen that edit."""
        file, name = store.file_key(self.file), self.trigger.name
        return TriggerId(file, former_names(store, file, self.names_in_file).get(name, name))

    def registration(self, store: Store) -> Registration:
        trigger, watched = self.trigger, None
        if trigger.kind in RUN_EVENTS:
            source = self.declared_in
            watched = store.file_key(source.parent / trigger.subject_file if trigger.subject_file else source)
        secrets = secret_names(all_nodes(self.graph)) + ((trigger.secret,) if trigger.secret else ())
        return Registration(trigger.kind, trigger.subject, watched, secrets)

    def time_text(self, time: float) -> str:
        """ISO 8601, in the schedule's zone or the local one."""
        zone = zone_named(self.trigger.zone)
        return datetime.fromtimestamp(time, zone).astimezone(zone).isoformat(timespec="milliseconds")

    def tick(self, time: float, *, caught_up: bool = False) -> Event:
        return Event(time=time, cause=f"due at {self.time_text(time)}", is_tick=True, caught_up=caught_up)

    def watched_name(self, path: str) -> str:
        """A watched file's path from the source's folder, which stays the same when the project moves."""
        return os.path.relpath(path, self.declared_in.parent)

    def webhook_secret(self) -> bytes:
        """Empty if it is not set."""
        return os.fsencode(os.environ.get(self.trigger.secret or "", "").strip())

    def wants(self, event: Event) -> bool:
        with _refusing("`when`"):
            return self.trigger.when is None or bool(conformer(BOOL)(self._value(self.trigger.when, event)))

    def key_of(self, event: Event) -> str | None:
        """The digest of its key. An event whose key is null has none, and so never counts as a repeat."""
        with _refusing("`key`"):
            key = self.trigger.key and signal_key(conformer(JSON)(self._value(self.trigger.key, event)))
        return None if key is None else hashlib.sha256(key.encode()).hexdigest()

    def inputs(self, event: Event, store_home: Path, warn: Callable[[str], None] = lambda _: None) -> dict[str, Any]:
        types, inputs = GraphTypes(self.graph.types), {}
        within = None if event.within is None else Confinement(event.within, store_home)
        for name, text in self.trigger.arguments.items():
            type, what = types.resolve(self.graph.inputs[name].type), f"input `{name}`"
            # A path that the source spells out is not from outside.
            confinement = within if compile_expression(text).reads else None
            with _refusing(what):
                value = InputReader(warn, confinement).read(self._value(text, event), type, what)
                if confinement is not None:
                    confinement.check(value, type, what)
                inputs[name] = conformer_on_disk(type)(value)
        return inputs

    def _value(self, text: str, event: Event) -> Any:
        return compile_expression(text)({"event": {"data": event.data, "time": self.time_text(event.time)}})


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except (ExpressionError, Mismatch) as error:
        raise PipecError("input_invalid", f"{what}: {error}") from None

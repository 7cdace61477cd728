from pathlib import Path

import pytest

from driving import here
from pipec.api.service import Catalogue
from pipec_runtime.options import Options
from pipec_runtime.store import events, firings, triggers
from pipec_runtime.triggers.queues import Server, TriggerQueue
from pipec_runtime.triggers.server_log import Log

PIPELINES = """
task Echo(word: Text) -> Text { return word }
pipeline Log(word: Text) -> Text { use input -> Echo; use Echo -> output }
task Check(word: Text) { shell 'test "$word" != bad -o -e mended' idempotent }
pipeline Picky(word: Text) { use input -> Check }
task First -> Bool { ask "First?" }
task Second -> Bool { ask "Second?" }
pipeline Asking { use First -> Second }
"""


class Rig:
    """A file's triggers with a real store, and no thread: nothing starts unless a test advances a queue."""

    def __init__(self, project, store):
        self.project, self.store, self.log = project, store, []
        self.server = Server(store, Log(self.log.append), Options, lambda _: False, [Path().resolve()])

    def serve(self, source, now=0.0):
        self.project.write("main.pipe", PIPELINES + source)
        (served,) = Catalogue([Path("main.pipe")]).files
        assert served.problem is None
        queues = [TriggerQueue(served_trigger, self.server) for served_trigger in served.served_trigger]
        triggers.register(self.store, "main.pipe", {each.id.name: each.registration for each in queues}, now)
        return queues

    def queued(self, queue):
        return [event for _, event in events.queued(self.store, queue.id)]

    def history(self, queue):
        return list(reversed(firings.latest(self.store, queue.id, 10_000)))

    def statuses(self, queue):
        return [each.status for each in self.history(queue)]


@pytest.fixture
def rig(project):
    with here().store() as store:
        yield Rig(project, store)

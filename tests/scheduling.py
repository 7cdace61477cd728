"""Run the scheduler with no driver, so that a test decides when each job ends."""

import os

from msgspec import json

import pipec
from pipec.api.compile import compile_data
from pipec_runtime.jobs.job import Place
from pipec_runtime.jobs.machine import Machine
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.row import Row
from pipec_runtime.scheduler.messages import ChannelOrder, CountOrder, Forget, JobEnded, Record, Start, Tick
from pipec_runtime.scheduler.run_state import RunStart
from pipec_runtime.scheduler.scheduler import Scheduler
from pipec_runtime.stages.perform import perform

MACHINE = Machine(cores=2, memory=10**10)


def graph_of(project, source):
    return compile_data(pipec.build(project.write("main.pipe", source)), None).graph


class Rehearsal:
    """`running` holds the jobs that have started, in order, and `started` every step that ever did.

    `orders` holds what was asked of channels and counts.
    """

    def __init__(self, graph, inputs=None, machine=MACHINE, **options):
        state = {key: variable.initial for key, variable in graph.state.items()}
        place = Place(os.getcwd(), os.getcwd(), os.path.abspath("files"))
        setting = RunStart(run_id="run", started_at="", place=place, inputs=inputs or {}, state=state)
        self._run = Plan(graph), setting, Options(**options), machine
        self.now = 1000.0
        self.started, self.rows, self.orders = [], {}, []
        self.restart()

    def restart(self):
        """Lose all but the recorded rows, as a crash does, and resume from them."""
        self.rows = json.decode(json.encode(self.rows), type=dict[str, Row])
        self.scheduler = Scheduler(*self._run, dict(self.rows))
        self.running = {}
        self.send(None)

    def send(self, event):
        instructions = self.scheduler.handle(event, self.now)
        while self.scheduler.busy:
            self.scheduler.validate_state()
            instructions += self.scheduler.handle(None, self.now)
        self.scheduler.validate_state()
        for instruction in instructions:
            if isinstance(instruction, Start):
                self.running[instruction.job.step] = instruction.job
                self.started.append(instruction.job.step)
            elif isinstance(instruction, Record):
                self.rows[instruction.row.id] = instruction.row
            elif isinstance(instruction, ChannelOrder | CountOrder):
                self.orders.append(instruction)
            elif isinstance(instruction, Forget):
                inside = (f"{instruction.step}/", f"{instruction.step}[")
                self.rows = {name: row for name, row in self.rows.items() if not name.startswith(inside)}

    def end(self, step, outcome=None):
        job = self.running.pop(step)
        self.send(JobEnded(step, outcome or perform(job)))

    def skip_to_deadline(self):
        self.now = self.scheduler.next_deadline
        self.send(Tick())

    def play(self, choose=lambda steps: steps[0]):
        """End jobs one by one, as `choose` picks them, until the run is over."""
        while self.scheduler.ending is None:
            if self.running:
                self.end(choose(list(self.running)))
            else:
                self.skip_to_deadline()
        return self.scheduler.ending

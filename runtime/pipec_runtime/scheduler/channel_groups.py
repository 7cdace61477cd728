"""Nodes that channels join start, fail, retry and resume as one.

One member takes the group's turn, slots and counts, and the others start with it. A member's outcome is held back
until all have ended, so that they are committed together and nothing acts on what a failing sender sent.
"""

from typing import Any

from pipec_model.values.types import Channel
from pipec_runtime.jobs.job import Failed, Succeeded
from pipec_runtime.records.run import Error
from pipec_runtime.scheduler.cancellation import halt_steps
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.messages import CloseChannels, Leave, Link, OpenChannels
from pipec_runtime.scheduler.tree import Group, Step, StepState


class ChannelGroup(Group):
    def __init__(self, engine: Engine, members: list[Step]) -> None:
        self._engine = engine
        self.members = members
        self._ended: dict[Step, Succeeded | None] = {}
        self._failure: tuple[Step, Failed, Error | None] | None = None
        self._aborted = False
        self._state_before: dict[str, Any] = {}

    def admit(self) -> None:
        """Replay the group if it has settled before, or else queue a whole new try."""
        engine, members = self._engine, self.members
        floor = max(step.floor for step in members)
        if any(step.row.began <= floor for step in members):
            for step in members:
                engine.renew(step)
        settled = all(step.row.ended for step in members)
        waiting = next((step for step in members if step.row.retry_at is not None), None)
        for step in members:
            if not settled and waiting is None:
                step.row.sets = step.row.earlier_sets
            if step.row.sets:
                engine.run.write(step, step.row.sets)
        if settled:
            self._replay()
            return
        for step in members:
            step.row.ended, step.group, step.state = 0, self, StepState.QUEUED
            engine.live[step.row.id] = step
        self._lead(waiting or members[0])
        if any(engine.halts(step) or step.row.stays_stopped for step in members):
            self.cancelled(members[0])
        elif waiting is not None:
            engine.back_off(waiting)
        else:
            engine.queue(members[0])

    def begin(self) -> None:
        engine = self._engine
        self._ended, self._failure, self._aborted = {}, None, False
        self._state_before = dict(engine.run.state)
        self.key = engine.run.stamp()
        engine.groups.add(self)
        engine.instructions.append(OpenChannels(self.key, [step.row.id for step in self.members], self._links()))
        for step in self.members:
            engine.admission.hold(step)
        for step in self.members:
            # A member that cannot start ends the others, and with the last of them the try.
            if self in engine.groups and step not in self._ended:
                engine.begin(step)

    def succeeded(self, step: Step, outcome: Succeeded) -> None:
        self._engine.instructions.append(Leave(self.key, step.row.id))
        self._end(step, outcome)

    def failed(self, step: Step, failure: Failed, inner: Error | None) -> None:
        if not self._aborted:
            self._failure = step, failure, inner
        self._end(step, None)

    def cancelled(self, step: Step) -> None:
        if self not in self._engine.groups:
            self._dissolve()
            for member in self.members:
                self._engine.cancel(member)
        elif step not in self._ended:
            self._end(step, None)

    def stalled(self, step: Step, message: str) -> None:
        if not self._aborted:
            self._failure = step, Failed("channel_stalled", message), None
            self._abort()

    def _links(self) -> list[Link]:
        by_index = {step.plan.index: step.row.id for step in self.members}
        return [
            Link(by_index[source.index], step.row.id, inlet.port.name, inlet.port.type.kind)
            for step in self.members
            for inlet in step.plan.join.inlets
            if isinstance(inlet.port.type, Channel)
            for source in inlet.sources
            if source.index in by_index
        ]

    def _lead(self, leader: Step) -> None:
        """A loop's passes need slots of their own, so a group with one holds none."""
        plans = [step.plan for step in self.members]
        leader.parallel = all(plan.node.parallel for plan in plans)
        leader.slots = 0 if any(plan.has_scopes for plan in plans) else max(plan.slots for plan in plans)

    def _end(self, step: Step, outcome: Succeeded | None) -> None:
        step.state, step.activity, step.fault = StepState.ENDED, None, None
        self._ended[step] = outcome
        if len(self._ended) == len(self.members):
            self._conclude()
        elif outcome is None and not self._aborted:
            self._abort()

    def _abort(self) -> None:
        self._aborted = True
        self._engine.instructions.append(CloseChannels(self.key))
        halt_steps(self._engine, [step for step in self.members if step not in self._ended], kill=True)

    def _conclude(self) -> None:
        engine = self._engine
        engine.groups.remove(self)
        engine.instructions.append(CloseChannels(self.key))
        self._dissolve()
        results = {step: outcome for step, outcome in self._ended.items() if outcome is not None}
        if self._failure is not None:
            self._fail(*self._failure)
        elif len(results) < len(self.members):
            for step in self.members:
                engine.cancel(step)
        else:
            for step in self.members:
                engine.succeed(step, results[step])

    def _fail(self, culprit: Step, failure: Failed, inner: Error | None) -> None:
        engine = self._engine
        others = [step for step in self.members if step is not culprit]
        stopped = any(step.row.stopped_by for step in self.members)
        for step in self.members:
            if stopped or engine.halts(step):
                step.state = StepState.STOPPING
            step.row.outcome_unknown = False
        engine.fail(culprit, failure, inner)
        for step in others:
            if culprit.row.status == "failed":
                engine.end_row(step.row, "cancelled")
                engine.settle_beside(step, culprit)
            elif culprit.row.status == "cancelled":
                engine.cancel(step)
            else:
                step.group = culprit.group = self
                engine.pause(step)
        if culprit.row.status == "waiting":
            culprit.group = self
            self._lead(culprit)
            self._undo_sets()

    def _undo_sets(self) -> None:
        """The next try gets every item again, so a loop's passes must not count twice. Shared state stays."""
        run = self._engine.run
        for step in self.members:
            own = {key: self._state_before[key] for key in step.row.sets or () if key not in run.shared.stored}
            if own:
                self._engine.instructions += run.store(step, own)
            step.row.sets = step.row.earlier_sets

    def _replay(self) -> None:
        culprit = next((step for step in self.members if step.row.status == "failed"), None)
        if culprit is not None:
            self._engine.settle_failed(culprit)
        for step in self.members:
            step.worked = True
            if culprit is None:
                self._engine.settle_completed(step)
            elif step is not culprit:
                self._engine.settle_beside(step, culprit)

    def _dissolve(self) -> None:
        for step in self.members:
            step.group = None

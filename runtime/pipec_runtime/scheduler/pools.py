"""The activity of a list loop over a channel: it asks for an item whenever there is room for a pass."""

from typing import Any

from pipec_model.graph import nodes as graph
from pipec_model.graph.nodes import ITEM
from pipec_runtime.jobs.job import StepError
from pipec_runtime.scheduler.loops import LoopActivity
from pipec_runtime.scheduler.messages import Pull, Pulled, StepEvent
from pipec_runtime.scheduler.tree import Scope, StepState


class PoolActivity(LoopActivity):
    node: graph.ListLoopNode

    def start(self) -> None:
        super().start()
        # The group's next try repeats every pass.
        self.step.row.outcome_unknown = not all(each.repeatable and not each.has_scopes for each in self.body.nodes)
        self._concurrency = self.concurrency()
        self._asked = self._closed = False
        self._open_items: dict[int, Any] = {}
        self._kept: dict[int, Any] = {}
        self.go_on()

    def receive(self, event: StepEvent) -> None:
        assert isinstance(event, Pulled)
        self._asked = False
        if event.closed:
            self._closed = True
        elif self._has_room():
            try:
                item = self._open_items[self.opened] = self._checked(event.item)
            except StepError as error:
                self.note_failure(self.opened, error.failure)
                self.step.drain()
            else:
                self.open(ITEM, item)
        self.go_on()

    def pass_gave(self, scope: Scope, value: Any) -> None:
        assert scope.number is not None
        item = self._open_items.pop(scope.number)
        if isinstance(self.node, graph.MapNode):
            self._kept[scope.number] = value
        elif isinstance(self.node, graph.FilterNode) and value:
            self._kept[scope.number] = item

    def go_on(self) -> None:
        if self.step.scopes:
            if self._has_room() and not self._asked:
                self.engine.admission.want_a_pass(self.step)
        elif self._has_room():
            self._pull()
        else:
            kept = [self._kept[number] for number in sorted(self._kept)]
            self.finish(self.opened if isinstance(self.node, graph.ForeachNode) else kept, complete=self._closed)

    def open_pass(self) -> None:
        if self._has_room() and not self._asked:
            self._pull()

    def interrupt(self, kill: bool) -> None:
        self.go_on()

    def _checked(self, item: Any) -> Any:
        inlet, most = self.step.plan.join.inlets[0], self.engine.options.max_items
        if self.opened == most:
            raise StepError("limit_exceeded", f"the channel has more items than --max-items, {most:,}")
        return inlet.port.check([item])[0] if any(source.needs_check for source in inlet.sources) else item

    def _has_room(self) -> bool:
        step = self.step
        return not self._closed and step.state is StepState.RUNNING and len(step.scopes) < self._concurrency

    def _pull(self) -> None:
        assert self.step.group is not None
        self._asked = True
        self.engine.instructions.append(Pull(self.step.group.key, self.step.row.id, self.opened, not self.step.scopes))

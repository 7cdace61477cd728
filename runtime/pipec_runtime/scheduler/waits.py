"""The activities that wait, for a person, a signal or a time, and the one that sends a signal."""

from typing import Any

from pipec_model.graph import nodes as graph
from pipec_model.values.cel.evaluate import compile_expression
from pipec_model.values.templates import compile_template
from pipec_runtime.jobs.job import StepError
from pipec_runtime.records.signal_keys import signal_key
from pipec_runtime.scheduler.durations import seconds_of
from pipec_runtime.scheduler.messages import CloseWait, OpenWait, Replied, SendSignal, SignalSent, StepEvent
from pipec_runtime.scheduler.tasks import NodeActivity


class WaitingActivity(NodeActivity):
    def start(self) -> None:
        self._reads = self.read()

    def value(self, expression: str | None) -> Any:
        return None if expression is None else compile_expression(expression)(self._reads.variables())

    def succeed(self, result: Any) -> None:
        self.step.worked = True
        self.engine.succeed(self.step, self.step.plan.binding.finish(self._reads, result))

    def pause(self, seconds: float | None) -> None:
        if seconds is not None:
            self.engine.wait_until(self.step, self.step.row.deadline or self.engine.now + seconds)
        self.engine.pause(self.step)


class SleepActivity(WaitingActivity):
    node: graph.SleepNode

    def start(self) -> None:
        super().start()
        seconds = self.node.seconds or 0.0
        if self.node.seconds_expression is not None:
            seconds = seconds_of(self.node.seconds_expression, self._reads.variables(), "the length of its `sleep`")
        self.engine.sleeping.add(self.step)
        self.pause(seconds)

    def wake(self) -> None:
        self.succeed(None)

    def interrupt(self, kill: bool) -> None:
        self.engine.cancel(self.step)


class ReplyActivity(WaitingActivity):
    """An `ask` or a `wait`."""

    node: graph.AskNode | graph.WaitNode

    def start(self) -> None:
        super().start()
        node, row = self.node, self.step.row
        wait = OpenWait(step=row.id, began=row.began, kind="signal", text="", deadline=None)
        if isinstance(node, graph.WaitNode):
            wait.text, wait.key = node.signal, signal_key(self.value(node.key))
        else:
            wait.kind, wait.text = "ask", compile_template(node.question)(self._reads.variables())
            wait.choices = self.value(node.choices)
            if node.choices is not None and not (isinstance(wait.choices, list) and wait.choices):
                raise StepError("step_failed", "`choices` must be a list with something to choose")
        self.pause(self.timeout())
        wait.deadline = row.deadline
        self.engine.instructions.append(wait)

    def receive(self, event: StepEvent) -> None:
        assert isinstance(event, Replied)
        self._close()
        self.step.row.replied_by = event.by
        if event.declined:
            raise StepError("declined", f"the question was declined by {event.by}")
        self.succeed(event.value)

    def wake(self) -> None:
        self._close()
        self.engine.fail(self.step, self.timed_out())

    def interrupt(self, kill: bool) -> None:
        self._close(keep_reply=True)
        self.engine.cancel(self.step)

    def _close(self, keep_reply: bool = False) -> None:
        self.engine.instructions.append(CloseWait(self.step.row.id, keep_reply))


class SignalActivity(WaitingActivity):
    node: graph.SignalNode

    def start(self) -> None:
        super().start()
        key, data = signal_key(self.value(self.node.key)), self.value(self.node.data)
        self.engine.instructions.append(SendSignal(self.step.row.id, self.node.signal, key, data))

    def receive(self, event: StepEvent) -> None:
        assert isinstance(event, SignalSent)
        self.succeed(event.woke)

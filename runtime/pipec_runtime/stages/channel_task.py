"""What surrounds the action of a task with channel ports: lists are collected before it, and `send` comes after."""

from msgspec.structs import asdict, replace

from pipec_model.graph import stages
from pipec_runtime.channels.items import Inflow, Sender, SoleUse, in_background
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.job import Job, Succeeded, Task
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.stages.action import Action


class MemberJob(Job, kw_only=True):
    """The job as its action gets it. In `reads`, a channel that was not collected is an empty list."""

    inflows: dict[str, Inflow]
    sender: Sender | None


def member_action(task: Task, binding: Binding, action: Action) -> Action:
    streamed, listed = _uses(task.node.stage, binding)

    def act(job: Job, group: ProcessGroup | None) -> Succeeded:
        sole_use = SoleUse()
        inflows = {name: Inflow(job.ends, name, type, sole_use) for name, type in binding.channel_inputs.items()}
        sender = Sender(job, binding.element_sent, sole_use) if binding.element_sent else None
        for name in inflows.keys() - streamed - listed:
            inflows[name].detach()
        lists: dict[str, list[object]] = {name: [] for name in inflows} | _collect([inflows[name] for name in listed])
        member = MemberJob(**asdict(job), inflows=inflows, sender=sender)
        member.reads = replace(job.reads, inputs=job.reads.inputs | lists)
        outcome = action(member, group)
        for inflow in inflows.values():
            if inflow.fault:
                raise inflow.fault
            inflow.detach()
        if sender:
            sender.send_all(outcome.fields.pop(binding.channel_output))
        return outcome

    return act


def _uses(stage: str, binding: Binding) -> tuple[set[str], set[str]]:
    """The channel inputs that the action reads item by item, and those that are needed as whole lists."""
    passed, named = binding.channel_arguments, binding.channel_inputs.keys() & binding.names
    if stage == stages.SHELL:
        return set(binding.channel_inputs), named
    if stage == stages.PYTHON:
        return set(passed.values()), named
    if stage in (stages.EMPTY, stages.TEMPLATE, stages.FAIL):
        return set(), named | {port for argument, port in passed.items() if argument in binding.names}
    return set(), named | set(passed.values())


def _collect(inflows: list[Inflow]) -> dict[str, list[object]]:
    """Several are read at once, since they may have one sender."""
    if len(inflows) < 2:
        return {inflow.name: inflow.collect() for inflow in inflows}
    from concurrent.futures import as_completed

    names = {in_background(inflow.collect): inflow.name for inflow in inflows}
    return {names[future]: future.result() for future in as_completed(names)}

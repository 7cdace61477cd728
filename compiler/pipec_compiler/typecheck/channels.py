"""Which actions can have channel ports. Sources and graphs share the rule."""

from collections.abc import Iterable

from pipec_compiler.resolve import Fault
from pipec_model.values.types import Channel, Type

_WITHOUT_CHANNELS = ("ask", "wait", "signal", "sleep", "call")


def channel_fault(action: str, inputs: Iterable[Type], outputs: Iterable[Type]) -> Fault | None:
    """Why a task with this action's keyword cannot have these ports, and what to do instead."""
    read, sent = (sum(isinstance(type, Channel) for type in ports) for ports in (inputs, outputs))
    if action in _WITHOUT_CHANNELS and read:
        return f"`{action}` cannot read a channel", "collect the items in a task before it, or loop over the channel"
    if action in _WITHOUT_CHANNELS and sent:
        return f"`{action}` cannot send to a channel", "give the result to another task, and `send` it from there"
    if action == "shell" and read > 1:
        return "a script has one standard input, so it reads only one channel", "connect all the senders to one port"
    return None

"""What follows from who calls whom: no call may reach itself, and a call touches the state that its callee does."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.topology.cycles import find_knots, shortest_path
from pipec_grammar.diagnostic import Code, Label

RECURSIVE_CALL = Code("S0011", "call.recursive")


def follow_calls(declarations: Sequence[ir.Task | ir.Pipeline], context: Context) -> list[ir.WithPorts]:
    """Gives the pipelines and the calls, each after what it runs, less any that reach themselves.

    Imported declarations have been through this already, and cannot lead back here.
    """
    runners: list[ir.WithPorts] = [each for each in declarations if isinstance(each, ir.Pipeline) or _runs(each)]
    return _callees_first(runners, context) if any(isinstance(each, ir.Task) for each in runners) else runners


def include_callees(runner: ir.WithPorts, context: Context) -> None:
    """What it runs must be complete, arguments included."""
    for inner in _runs(runner):
        context.limits.use_variables(len(inner.reads) + len(inner.writes), runner.span)
        runner.reads |= inner.reads
        runner.writes |= inner.writes


def tasks_inside(call: ir.Task) -> Iterator[ir.Task]:
    """All that a call runs, at any depth."""
    found = dict.fromkeys(queue := list(_runs(call)))
    for runner in queue:
        queue += (new := [inner for inner in _runs(runner) if inner not in found])
        found.update(dict.fromkeys(new))
    return (each for each in found if isinstance(each, ir.Task))


def _callees_first(runners: list[ir.WithPorts], context: Context) -> list[ir.WithPorts]:
    """Report each group of calls that reach each other, and put the rest in order."""
    index = {runner: number for number, runner in enumerate(runners)}
    calls = {(index[each], index[inner]): None for each in runners for inner in _runs(each) if inner in index}
    recursive: set[int] = set()
    for group in find_knots(calls):
        members = {caller for caller, _ in group}
        first = min(number for number in members if isinstance(runners[number], ir.Task))
        way_back = shortest_path(group, next(callee for caller, callee in group if caller == first), first)
        _report_recursion([runners[number] for number in (first, *way_back)], context)
        recursive |= members
    callees = {
        each: [inner for inner in _runs(each) if inner in index and index[inner] not in recursive]
        for each in runners
        if index[each] not in recursive
    }
    return list(TopologicalSorter(callees).static_order())


def _report_recursion(chain: list[ir.WithPorts], context: Context) -> None:
    calls = [each.action for each in chain[:-1] if isinstance(each, ir.Task) and isinstance(each.action, ir.Call)]
    names = [each.name for each in chain if not isinstance(each, ir.PipelineCall)]
    names += names[:1] if isinstance(chain[0], ir.PipelineCall) else []
    message = f"`{names[0]}` calls itself: {' -> '.join(names)}"
    related = [Label(call.span, f"then `{call.callee.name}` is called here") for call in calls[1:6]]
    help = "to repeat work, use a `for`, or a `while`, `map` or `foreach` loop"
    context.report(RECURSIVE_CALL.at(calls[0].span, message, help=help, related=related))


def _runs(declaration: ir.WithPorts) -> Iterable[ir.WithPorts]:
    if isinstance(declaration, ir.Pipeline):
        return declaration.members.values()
    if isinstance(declaration, ir.Task) and isinstance(declaration.action, ir.Call):
        return [declaration.action.callee]
    return ()

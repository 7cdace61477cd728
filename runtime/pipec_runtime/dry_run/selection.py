"""Partial runs: the nodes that `--until` and `--only` select, and values for the connections that this cuts."""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, to_builtins
from msgspec.structs import astuple

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import ERROR, INPUT, OK, OUTPUT, Edge, all_edges
from pipec_model.values.conform import with_paths
from pipec_runtime.cache.earlier_run import Earlier
from pipec_runtime.files.companions import beside
from pipec_runtime.files.identity import Identities
from pipec_runtime.files.sharing import is_in_use, share_all
from pipec_runtime.files.work import GIVEN, WorkFolders
from pipec_runtime.jobs.job import StepError
from pipec_runtime.jobs.ports import TypedPort
from pipec_runtime.plan import Plan


class Choice(Struct, kw_only=True):
    """What a new run leaves out, and the run that it reuses."""

    reuse: str | None = None
    until: Sequence[str] = ()
    only: Sequence[str] = ()


class Selection:
    """`nodes` are those outside any loop's body. `unneeded` names the pipeline's inputs that only others read."""

    def __init__(self, plan: Plan, choice: Choice) -> None:
        self._plan = plan
        self._top = {planned.id: planned for planned in plan.block().nodes}
        self._owner = {each.id: top.id for top in self._top.values() for each in top.with_body()}
        for flag, names in (("--until", choice.until), ("--only", choice.only)):
            for name in names:
                self._require_node(flag, name)
        self.nodes = self._upstream(choice.until) | {each for name in choice.only for each in self._group(name)}
        self._entering: dict[tuple[str, str], list[Edge]] = defaultdict(list)
        needed, connected = set(), set()
        for edge in {astuple(edge): edge for edge in all_edges(plan.graph)}.values():
            self._entering[edge.target, edge.input].append(edge)
            if edge.source == INPUT:
                connected.add(edge.port)
                if edge.target == OUTPUT or self._owner[edge.target] in self.nodes:
                    needed.add(edge.port)
        self.unneeded = connected - needed

    def given(self, typed: dict[str, Any], earlier: Earlier | None) -> dict[str, dict[str, Any]]:
        """By node and port, the values for what is cut off. Those used are taken out of `typed`, as `NODE.PORT`."""
        given: dict[str, dict[str, Any]] = defaultdict(dict)
        for planned in (each for top in self._top.values() if top.id in self.nodes for each in top.with_body()):
            for port in (inlet.port for inlet in planned.join.inlets):
                name, edges = f"{planned.id}.{port.name}", self._entering[planned.id, port.name]
                cut = [edge for edge in edges if edge.source != INPUT and self._owner[edge.source] not in self.nodes]
                if cut:
                    value = typed.pop(name, UNSET)
                    if value is UNSET and len(cut) == len(edges):
                        value = _sent(port, cut, earlier)
                    given[planned.id][port.name] = _checked(name, port, value, cut, len(cut) < len(edges))
                elif name in typed and name not in self._plan.graph.inputs:
                    raise _invalid(f"`{name}` is not cut off in this run, so it takes no value of its own")
        return dict(given)

    def adopt(self, given: dict[str, dict[str, Any]], work: WorkFolders, folder: Path) -> None:
        """Share the files that `given` takes from other runs into this run's `folder`. Raises `OSError`."""
        identities, numbers = Identities(work), count()

        def own(path: str) -> str:
            if not work.holding(path):
                return path
            place = f"{folder}/{GIVEN}/{next(numbers)}"
            may_link = not is_in_use(work.step_folder_of(path) or path, work)
            share_all([path, *beside([path])], os.path.dirname(path), place, identities, may_link)
            return f"{place}/{os.path.basename(path)}"

        nodes = {each.id: each.node for top in self._top.values() for each in top.with_body()}
        for name, values in given.items():
            for port, value in values.items():
                values[port] = with_paths(value, self._plan.types.resolve(nodes[name].inputs[port].type), own)

    def _require_node(self, flag: str, name: str) -> None:
        if name in self._top:
            return
        if name in self._owner:
            raise _invalid(f"{flag}: `{name}` is in the body of a loop, which runs whole; name `{self._owner[name]}`")
        nearest = nearest_name(name, self._top)
        advice = f"did you mean `{nearest}`?" if nearest else f"it has {listed(self._top) or 'none'}"
        raise _invalid(f"{flag}: `{self._plan.graph.name}` has no node `{name}`; {advice}")

    def _group(self, name: str) -> list[str]:
        """The nodes that run whenever this one does."""
        first = self._top[name].first_of_group
        return [member.id for member in first.group] if first else [name]

    def _upstream(self, names: Sequence[str]) -> set[str]:
        earlier: dict[str, list[str]] = defaultdict(list)
        nodes = self._plan.block().nodes
        for planned in nodes:
            # A group's first member waits for the sources of all.
            earlier[planned.id] += (member.id for member in planned.group or [planned.first_of_group or planned])
            for index in planned.successors:
                earlier[nodes[index].id].append(planned.id)
        found, pending = set(names), list(names)
        while pending:
            new = set(earlier[pending.pop()]) - found
            found |= new
            pending += new
        return found


def _sent(port: TypedPort, edges: list[Edge], earlier: Earlier | None) -> Any:
    """What these connections delivered in the earlier run, or `UNSET`."""
    values = []
    for edge in edges:
        row = earlier.rows.get(edge.source) if earlier else None
        if row is not None and row.status == "failed" and edge.port == ERROR:
            values.append(to_builtins(row.error))
        elif row is not None and row.status == "completed" and edge.port != OK and edge.port in (row.result or {}):
            values.append((row.result or {})[edge.port])
    if values:
        return values if port.port.gather else values[0]
    # A run that was itself partial was given the value.
    row = earlier.rows.get(edges[0].target) if earlier else None
    return (row.arguments or {}).get(port.name, UNSET) if row else UNSET


def _checked(name: str, port: TypedPort, value: Any, cut: list[Edge], also_fed: bool) -> Any:
    if value is UNSET and (also_fed or not port.optional):
        sources = listed(dict.fromkeys(edge.source for edge in cut))
        other = f"select {sources} too" if also_fed else "`--reuse` a run that has the value"
        raise _invalid(f"`{name}` ({port.type}) is cut off from {sources}; pass `-i {name}=VALUE`, or {other}")
    try:
        return None if value is UNSET else port.check(value)
    except StepError as error:
        raise _invalid(f"`{name}`: {error}") from None


def _invalid(message: str) -> PipecError:
    return PipecError("input_invalid", message)

"""Partial runs: the nodes that `--until` and `--only` select, and values for the connections that this cuts."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, to_builtins
from msgspec.structs import astuple

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import (
    AFTER,
    BODY_PORTS,
    DONE,
    END,
    ERROR,
    INPUT,
    OK,
    OUTPUT,
    Edge,
    LetNode,
    WhileNode,
    all_edges,
    branch_of,
    loop_of,
)
from pipec_model.values.conform import with_paths
from pipec_runtime.files.companions import possible_companions
from pipec_runtime.files.identity import Identities
from pipec_runtime.files.mentions import Mentions
from pipec_runtime.files.sharing import is_in_use, share_all
from pipec_runtime.files.work import GIVEN, WorkFolders
from pipec_runtime.jobs.job import StepError, step_folder
from pipec_runtime.jobs.ports import TypedPort
from pipec_runtime.plan import Plan
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import without_passes
from pipec_runtime.scheduler.run_state import Borrowed


class Choice(Struct, kw_only=True):
    """What a new run leaves out, and the run that it reuses."""

    reuse: str | None = None
    until: Sequence[str] = ()
    only: Sequence[str] = ()


class Selection:
    """`unneeded` names the pipeline's inputs that only other nodes read. `typed` names the inputs of the run.

    A loop that is named, or whose own result is read, is selected with all inside it. One that is only around a
    selected node runs its passes for that node. The nodes that have `lost_files` in the reused run are not cut off.
    """

    def __init__(self, plan: Plan, choice: Choice, typed: Collection[str], lost_files: Collection[str]) -> None:
        self._plan = plan
        self._planned = {each.id: each for top in plan.block().nodes for each in top.with_body()}
        self._loop_of, self._branch_of = loop_of(plan.graph), branch_of(plan.graph)
        self._entering: dict[str, list[Edge]] = defaultdict(list)
        for edge in {astuple(edge): edge for edge in all_edges(plan.graph)}.values():
            self._entering[edge.target].append(edge)
        for flag, names in (("--until", choice.until), ("--only", choice.only)):
            for name in names:
                self._require_node(flag, name)

        def is_worked_out(edge: Edge) -> bool:
            """Unless its value is typed, a `let` is worked out again, and a `temp` file is made again."""
            is_redone = isinstance(self._planned[edge.source].node, LetNode) or edge.source in lost_files
            is_selected_loop = edge.port == DONE and any(
                edge.source in self._loops_around(each) for each in choice.only
            )
            wants_a_value = edge.input != AFTER and f"{edge.target}.{edge.input}" not in typed
            return is_selected_loop or (is_redone and wants_a_value)

        self.nodes = self._closure(choice.until, lambda _: True) | self._closure(choice.only, is_worked_out)
        self.nodes |= {name for name in self._planned if self._only_keeps_an_error(name)}
        from_input = [edge for edges in self._entering.values() for edge in edges if edge.source == INPUT]
        needed = {edge.port for edge in from_input if edge.target == OUTPUT or edge.target in self.nodes}
        self.unneeded = {edge.port for edge in from_input} - needed

    def cut_values(self, typed: dict[str, Any], earlier: dict[str, Row]) -> tuple[dict[str, dict[str, Any]], Borrowed]:
        """What is given and borrowed for the cut edges. Values are taken out of `typed`, where they are `NODE.PORT`."""
        given: dict[str, dict[str, Any]] = defaultdict(dict)
        wanted: dict[str, dict[str, str]] = defaultdict(dict)
        for planned in (each for each in self._planned.values() if each.id in self.nodes):
            ports = {inlet.port.name: inlet.port for inlet in planned.join.inlets}
            for input in (*ports, *planned.join.deferred, *([END] if self._needs_end(planned.id) else [])):
                name, port = f"{planned.id}.{input}", ports.get(input)
                edges = [edge for edge in self._entering[planned.id] if edge.input == input]
                cut = [edge for edge in edges if edge.source != INPUT and edge.source not in self.nodes]
                is_one_value = all(edge.alias is None and edge.source not in self._loop_of for edge in cut)
                if not cut:
                    if port and name in typed and name not in self._plan.graph.inputs:
                        raise _invalid(f"`{name}` is not cut off in this run, so it takes no value of its own")
                elif port and (name in typed or is_one_value or not earlier):
                    value, also_fed = typed.pop(name, UNSET), len(cut) < len(edges) and is_one_value
                    if value is UNSET and not also_fed:
                        value = _sent(port, cut, earlier)
                    given[planned.id][input] = _checked(name, port, value, cut, also_fed)
                else:
                    for edge in cut:
                        node, field = self._giver(edge)
                        wanted[node][field] = planned.id
        return dict(given), _borrowed(wanted, earlier)

    def adopt(self, given: dict[str, dict[str, Any]], borrowed: Borrowed, work: WorkFolders, folder: Path) -> None:
        """Share the files that these take from other runs into this run's `folder`. Raises `OSError`."""
        identities, numbers = Identities(work), count()

        @cache
        def own(path: str) -> str:
            if not work.holding(path):
                return path
            place = f"{folder}/{GIVEN}/{next(numbers)}"
            may_link = not is_in_use(work.step_folder_of(path) or path, work)
            share_all([path, *possible_companions([path])], os.path.dirname(path), place, identities, may_link)
            return f"{place}/{os.path.basename(path)}"

        def owned(value: Any) -> Any:
            """A list that a loop has collected has no type in the graph."""
            if isinstance(value, dict):
                return {name: owned(each) for name, each in value.items()}
            if isinstance(value, list):
                return list(map(owned, value))
            return own(value) if isinstance(value, str) and value.startswith("/") and os.path.exists(value) else value

        for name, values in given.items():
            for port, value in values.items():
                values[port] = with_paths(
                    value, self._plan.types.resolve(self._planned[name].node.inputs[port].type), own
                )
        for results in borrowed.values():
            results.update({step: (exit, owned(fields)) for step, (exit, fields) in results.items()})

    def _require_node(self, flag: str, name: str) -> None:
        if name not in self._planned:
            nearest = nearest_name(without_passes(name).rpartition("/")[2], self._planned)
            advice = f"did you mean `{nearest}`?" if nearest else f"it has {listed(self._planned) or 'none'}"
            raise _invalid(f"{flag}: `{self._plan.graph.name}` has no node `{name}`; {advice}")

    def _closure(self, names: Sequence[str], follows: Callable[[Edge], bool]) -> set[str]:
        """The named nodes, those that they cannot run without, and those behind the edges that it `follows`."""
        # Each with whether all inside it is wanted.
        found: set[tuple[str, bool]] = set()
        pending = [(name, True) for name in names]
        while pending:
            name, whole = wanted = pending.pop()
            if wanted in found:
                continue
            found.add(wanted)
            planned = self._planned[name]
            around = [self._loop_of.get(name), self._branch_of.get(name, (None,))[0]]
            pending += [(each, False) for each in around if each]
            pending += [(each.id, True) for each in planned.body.nodes] if whole and planned.body else []
            pending += [(each.id, True) for each in (planned.first_of_group or planned).group if each is not planned]
            for edge in self._entering[name]:
                is_needed = whole or edge.input != END or not planned.body or self._needs_end(name)
                if edge.source != INPUT and is_needed and follows(edge):
                    pending.append((edge.source, edge.port not in BODY_PORTS))
        return {name for name, _ in found}

    def _only_keeps_an_error(self, name: str) -> bool:
        """Such a `let` needs no further work, and without it one bad item would stop a partial run of the others."""
        edges = self._entering[name]
        if not (isinstance(self._planned[name].node, LetNode) and any(edge.port == ERROR for edge in edges)):
            return False
        around = filter(None, [self._loop_of.get(name), self._branch_of.get(name, (None,))[0]])
        return self.nodes >= {*around, *(edge.source for edge in edges)} and all(edge.port != DONE for edge in edges)

    def _needs_end(self, name: str) -> bool:
        """A `while` cannot go on without the value of each pass."""
        node = self._planned[name].node
        return isinstance(node, WhileNode) and node.end is not None

    def _loops_around(self, name: str) -> list[str]:
        """The innermost first."""
        loops = []
        while name in self._loop_of:
            loops.append(name := self._loop_of[name])
        return loops

    def _giver(self, edge: Edge) -> tuple[str, str]:
        """The node whose results hold a cut edge's values, and their field: of a list, that is the loop."""
        left_out = [loop for loop in self._loops_around(edge.source) if loop not in self.nodes]
        return (left_out[-1], f"{edge.source}.{edge.port}") if left_out else (edge.source, edge.port)


def nodes_with_lost_files(rows: Iterable[Row], run_folder: str) -> set[str]:
    """Those whose results name a step folder that has been deleted, as that of a `temp` step is."""
    mentions, is_lost = Mentions(run_folder), cache(lambda number: not os.path.lexists(step_folder(run_folder, number)))
    return {
        row.node for row in rows if any(map(is_lost, (*mentions.in_values((row.result or {}).values()), *row.refers)))
    }


def _borrowed(wanted: dict[str, dict[str, str]], earlier: dict[str, Row]) -> Borrowed:
    """`wanted` has the fields of each node's results that are read, each with a reader."""
    borrowed: Borrowed = {node: {} for node in wanted}
    for row in (row for row in earlier.values() if row.node in wanted):
        fields, result = wanted[row.node].keys(), row.result or {}
        if row.status == "completed" and all(field in result for field in fields if "." in field):
            kept = result if OK in fields else {field: result[field] for field in fields & result.keys()}
            borrowed[row.node][row.id] = row.port or OK, kept
        elif row.status == "failed" and row.handled:
            borrowed[row.node][row.id] = ERROR, {ERROR: to_builtins(row.error)}
        elif row.reason == "branch_not_taken":
            borrowed[row.node][row.id] = None, {}
    for node, results in borrowed.items():
        if not results:
            field, reader = next(iter(wanted[node].items()))
            source = field.rpartition(".")[0] or node
            raise _invalid(
                f"`{reader}` is cut off from `{source}`; select that too, or `--reuse` a run that has its value"
            )
    return borrowed


def _sent(port: TypedPort, edges: list[Edge], earlier: dict[str, Row]) -> Any:
    """What these connections delivered in the earlier run, or `UNSET`."""
    values = []
    for edge in edges:
        row = earlier.get(edge.source)
        if row is not None and row.status == "failed" and edge.port == ERROR:
            values.append(to_builtins(row.error))
        elif row is not None and row.status == "completed" and edge.port != OK and edge.port in (row.result or {}):
            values.append((row.result or {})[edge.port])
    if values:
        return values if port.port.gather else values[0]
    # A run that was itself partial was given the value.
    row = earlier.get(edges[0].target)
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

"""When the files of `temp` steps can go, and when a step must wait for them to be made again.

A step's files are known by the number of its folder. A node *holds* the folders that the results it reads name, as a
value or a text, or that those steps' files lead to. It lets go once it has succeeded, been skipped or been handled,
and by then its own readers hold whatever it passed on. What a scope still holds at its end, which includes all that
leaves it, passes to its loop or call. A folder that nobody holds is deleted.

A folder is *absent* once it is deleted, or if its step was reused without its files. A reader can still be reused,
since the digests remain. One that has to run is parked, and `remaking` takes it from there.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from os.path import lexists
from typing import Any

from pipec_model.graph import nodes as graph
from pipec_model.graph import stages
from pipec_runtime.files.mentions import Mentions
from pipec_runtime.jobs.job import step_folder
from pipec_runtime.plan import Block, Plan, Source
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import is_within, node_of, owners_of, without_passes
from pipec_runtime.scheduler.messages import DeleteTemp, Instruction, KeepTemp
from pipec_runtime.scheduler.tree import Scope, Step

# Stands for a node's index where the holder is its scope's end.
_END = -1
# These pass a path on without opening it.
READ_NO_FILE = frozenset({stages.EMPTY, stages.TEMPLATE, stages.FAIL, stages.PLACEHOLDERS})
_PATHLESS_TYPES = ("Int", "Float", "Bool")


def has_temp(plan: Plan) -> bool:
    return any(map(is_temp, graph.all_nodes(plan.graph)))


def is_temp(node: graph.Node | None) -> bool:
    return isinstance(node, graph.StageNode) and node.temp


class TempFiles:
    """`makers` gives each folder's step. The steps in `spared` keep their folders until the run completes."""

    def __init__(self, plan: Plan, run_folder: str, past: dict[str, Row]) -> None:
        self._plan = plan
        self._mentions = Mentions(run_folder)
        node_at = cache(lambda path: node_of(plan.graph, path))
        rows = [row for row in past.values() if row.last_try]
        self.makers = {row.folder_number: row.id for row in rows if is_temp(node_at(without_passes(row.id)))}
        self.absent = {number for number in self.makers if not lexists(step_folder(run_folder, number))}
        self.spared: set[str] = set()
        self._refers = {row.folder_number: row.refers for row in rows if row.refers}
        # A loop or call that completed in an earlier attempt is replayed whole, without the steps inside it.
        self._made_inside: dict[str, list[int]] = defaultdict(list)
        self._note_made_inside(self.makers.keys() - self.absent)
        self._held: dict[Scope, dict[int, set[int]]] = {}
        self._holders: Counter[int] = Counter()
        self._released: set[int] = set()
        self._kept: set[int] = set()
        self._to_keep: set[int] = set()
        self._readers: dict[Block, list[set[int]]] = {}

    def named_in(self, values: Iterable[Any]) -> set[int]:
        """The `temp` folders that these values name, or that the files which they name lead to."""
        found = self._mentions.in_values(values)
        pending = list(found) if self._refers else []
        while pending:
            new = set(self._refers.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return {number for number in found if number in self.makers}

    def read_by_job(self, step: Step, values: Iterable[Any]) -> set[int]:
        assert isinstance(step.plan.node, graph.StageNode)
        return set() if step.plan.node.stage in READ_NO_FILE else self.named_in(values)

    def shows_files(self, node: graph.Node) -> bool:
        """Whether a node may put a file where others find it: in a question, a signal or state."""
        if isinstance(node, graph.AskNode | graph.SignalNode):
            return True
        names = node.sets if isinstance(node, graph.TaskNode) else ()
        return any(self._plan.state_types(node.module)[name].rstrip("?") not in _PATHLESS_TYPES for name in names)

    def try_began(self, step: Step, folder: int, earlier: int) -> None:
        """A `temp` step holds the folders of all its tries until it has ended."""
        self.makers[folder] = step.row.id
        self.absent.discard(folder)
        self._hold(step.scope, step.plan.index, {folder, earlier} & self.makers.keys())

    def job_ended(self, row: Row, lacks_files: bool) -> None:
        if lacks_files:
            self.absent.add(row.folder_number)
        if row.refers:
            self._refers[row.folder_number] = row.refers

    def keep(self, values: Iterable[Any]) -> None:
        """What these values name stays for as long as the run does."""
        self._to_keep |= self.named_in(values) - self._kept
        self._kept |= self._to_keep

    def step_done(self, step: Step) -> None:
        """It has succeeded, been handled, or been skipped for good."""
        scope, plan, row = step.scope, step.plan, step.row
        held = self._held.get(scope, {})
        if row.status == "completed":
            passed_on = self.named_in((row.result or {}).values())
            # Items are not recorded, so any member of a channel group may have passed on what the others read.
            for member in plan.first_of_group.group if plan.first_of_group else ():
                passed_on |= held.get(member.index, set())
            for reader in self._readers_in(scope.block)[plan.index] if passed_on else ():
                self._hold(scope, reader, passed_on)
        if row.sets:
            self.keep(row.sets.values())
        if is_temp(plan.node) and row.folder_number in self.makers:
            self._released.add(row.folder_number)
        self._released.update(self._made_inside.pop(row.id, ()))
        self._let_go(held.pop(plan.index, set()))

    def scope_ended(self, scope: Scope) -> None:
        if scope.owner is not None:
            for numbers in self._held.pop(scope, {}).values():
                self._hold(scope.owner.scope, scope.owner.plan.index, numbers)
                self._let_go(numbers)

    def scope_dropped(self, scope: Scope) -> None:
        """It is about to be replayed, and will hold the same again."""
        for numbers in self._held.pop(scope, {}).values():
            self._holders.subtract(numbers)
            self._note_made_inside(numbers)

    def scope_with_makers(self, step: Step, wanted: set[int]) -> Scope | None:
        """The innermost pass or call around a step in which all these folders were made."""
        scopes = (each.scope for each in (step, *step.ancestors()) if each.scope.owner is not None)
        return next((each for each in scopes if all(self.makers[n].startswith(each.prefix) for n in wanted)), None)

    def carried_no_more(self, loop: Step, numbers: set[int]) -> None:
        """A `while` lets go of what an earlier pass made, once a later one has given another value."""
        held = self._held.get(loop.scope, {}).get(loop.plan.index, set())
        made_inside = {number for number in numbers & held if is_within(self.makers[number], loop.row.id)}
        held -= made_inside
        self._let_go(made_inside)

    def wanted_at_the_end(self, root: Scope, outputs: dict[str, Any], is_partial: bool) -> set[int]:
        """The outputs' folders, and in a partial run those that the nodes which it left out would have read."""
        held = self._held.get(root, {}).values() if is_partial else ()
        return self.named_in(outputs.values()).union(*held)

    def run_completed(self, wanted: set[int]) -> None:
        self._to_keep |= wanted - self._kept
        self._kept |= wanted
        self._holders.clear()
        self.spared.clear()
        self._released.update(self.makers)

    def instructions(self) -> list[Instruction]:
        """Call it only between moves: within one, a folder may be let go before its next holder has it."""
        found: list[Instruction] = [KeepTemp(sorted(self._to_keep))] if self._to_keep else []
        free = {
            number for number in self._released if not self._holders[number] and self.makers[number] not in self.spared
        }
        if free := free - self._kept - self.absent:
            self.absent |= free
            found.append(DeleteTemp(sorted(free)))
        self._to_keep, self._released = set(), set()
        return found

    def _note_made_inside(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            for owner in owners_of(self.makers[number]):
                self._made_inside[owner].append(number)

    def _hold(self, scope: Scope, holder: int, numbers: set[int]) -> None:
        held = self._held.setdefault(scope, {}).setdefault(holder, set())
        self._holders.update(numbers - held)
        held |= numbers

    def _let_go(self, numbers: set[int]) -> None:
        self._holders.subtract(numbers)
        self._released |= numbers

    def _readers_in(self, block: Block) -> list[set[int]]:
        if block not in self._readers:
            self._readers[block] = _readers_in(block)
        return self._readers[block]


def source_values(scope: Scope, sources: Iterable[Source]) -> list[Any]:
    return [scope.up(source.up).frame.get(source.variable or "") for source in sources if source.variable]


def _readers_in(block: Block) -> list[set[int]]:
    """For each node, those that take a value from it. A graph may also read its frame by name, until the end."""
    members = [member for planned in block.nodes for member in planned.with_body()]
    by_name = block.written_by_name or any("vars" in member.reads or member.node.expose for member in members)
    readers = [{_END} if by_name else set() for _ in block.nodes]
    takers = [(planned.index, planned.all_sources) for planned in block.nodes]
    for index, sources in (*takers, (_END, [*block.end.sources, *block.collected.values()])):
        for source in sources:
            if source.variable is not None and not source.up and source.index >= 0:
                group = block.nodes[source.index].first_of_group
                if index == _END or group is None or group is not block.nodes[index].first_of_group:
                    readers[source.index].add(index)
    return readers

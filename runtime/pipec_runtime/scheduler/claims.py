"""The counts that steps hold and wait for, such as `needs warehouse = 1`.

A step claims all its counts at once, when it is otherwise ready to start. The driver puts the claim to the store, which
all runs share. If it is refused, the step gives up its lane and its share until it is granted.

Inside a call or a channel group that has a claim, its *cover*, steps share that claim's counts and never ask the store.
So nothing waits for the store while it holds a count, and runs cannot deadlock.
"""

from collections import Counter
from itertools import count
from typing import Protocol

from msgspec.structs import replace

from pipec_runtime.jobs.job import Failed
from pipec_runtime.options import Options
from pipec_runtime.records.row import Row
from pipec_runtime.scheduler.messages import CountsDecided, Instruction, ReturnCounts, TakeCounts
from pipec_runtime.scheduler.resource_admission import ResourceAdmission
from pipec_runtime.scheduler.tree import Claim, Step, StepState, Turn


class _Engine(Protocol):
    options: Options
    instructions: list[Instruction]

    def record(self, row: Row) -> None: ...
    def queue(self, step: Step) -> None: ...


class Claims:
    def __init__(self, engine: _Engine, admission: ResourceAdmission) -> None:
        self._engine, self._admission = engine, admission
        self._numbers = count()
        # Those with no cover, by their numbers.
        self.in_store: dict[int, Claim] = {}

    @property
    def wait_for_another_run(self) -> bool:
        """Whether a step waits for counts that may come free though this run does nothing."""
        claims, limits = self.in_store.values(), self._engine.options.resources
        own = sum((Counter(claim.counts) for claim in claims if claim.is_held), Counter[str]())
        wanted = (claim.counts for claim in claims if not claim.is_held)
        return any(all(own[name] + amount <= limits[name] for name, amount in each.items()) for each in wanted)

    def admit(self, step: Step) -> bool:
        """Whether a step that has its turn and its share may start. If not, it is admitted again when it may."""
        claim = step.claim or self._claim(step)
        if claim is None or claim.is_held:
            return True
        step.state = StepState.CLAIMING
        if claim.cover is not None:
            wanted = next(iter(claim.counts or claim.cover.counts))
            self._put_aside(step, f"waits for the `{wanted}` of `{claim.cover.step.row.id}`")
        return False

    def take_again(self, step: Step, is_in_use: bool) -> None:
        """For a step that an earlier attempt left under way. A batch job's counts are in use, whatever the limits are.

        A call goes on at once, but the steps inside it wait until it has its counts back.
        """
        if step.request.counts:
            self._claim(step, is_in_use)

    def decided(self, event: CountsDecided) -> None:
        if (claim := self.in_store.get(event.number)) is None:
            return
        if event.waits_for is None:
            self._grant(claim)
        elif claim.step.state is StepState.CLAIMING:
            self._put_aside(claim.step, event.waits_for)

    def release(self, step: Step) -> None:
        claim, step.claim = step.claim, None
        assert claim is not None
        if not claim.is_held:
            step.row.note = None
        if (cover := claim.cover) is None:
            del self.in_store[claim.number]
            self._engine.instructions.append(ReturnCounts(step.row.id))
            return
        if claim.is_held:
            cover.free.update(claim.counts)
        else:
            del cover.waiting[claim]
        self._share_out(cover)

    def _claim(self, step: Step, is_in_use: bool = False) -> Claim | None:
        cover, counts = _cover_of(step), step.request.counts
        if cover is not None:
            covered = cover.for_inside
            if uncovered := sorted(counts.keys() - covered.keys()):
                message = f"it needs `{uncovered[0]}`, but is inside `{cover.step.row.id}`, which holds none of that"
                step.demand = replace(step.demand, fault=Failed("step_failed", message))
            counts = {name: min(amount, covered[name]) for name, amount in counts.items() if name in covered}
        if not counts and (cover is None or cover.is_held):
            return None
        claim = step.claim = Claim(step, next(self._numbers), counts, cover, is_in_use)
        if cover is None:
            self.in_store[claim.number] = claim
            take = TakeCounts(step.row.id, claim.number, counts, is_call=step.plan.has_scopes, is_in_use=is_in_use)
            self._engine.instructions.append(take)
        elif is_in_use:
            cover.free.subtract(counts)
        else:
            cover.waiting[claim] = None
            self._share_out(cover)
        return claim

    def _share_out(self, cover: Claim) -> None:
        """In the order in which they asked."""
        while cover.is_held and cover.waiting:
            claim = next(iter(cover.waiting))
            if any(amount > cover.free[name] for name, amount in claim.counts.items()):
                return
            del cover.waiting[claim]
            cover.free.subtract(claim.counts)
            self._grant(claim)

    def _grant(self, claim: Claim) -> None:
        step, claim.is_held = claim.step, True
        if step.state is StepState.CLAIMING and step.turn is Turn.HELD:
            step.state = StepState.QUEUED
            self._admission.let_start(step)
        elif step.row.status == "waiting":
            step.row.status, step.row.note = "pending", None
            self._engine.record(step.row)
            if step.state is StepState.CLAIMING:
                self._engine.queue(step)
        self._share_out(claim)

    def _put_aside(self, step: Step, note: str) -> None:
        step.row.status, step.row.note = "waiting", note
        self._engine.record(step.row)
        self._admission.put_aside(step)


def _cover_of(step: Step) -> Claim | None:
    for owner in step.ancestors():
        for each in owner.group.members if owner.group else (owner,):
            if each.claim is not None and each.claim.counts:
                return each.claim
    return None

"""A live run's side of the counts that all runs of a store share.

No process is in charge. Each run writes its own claims, and grants them to itself under the store's write lock, by one
rule: first come, first served. Whoever waits also drops the claims of runs that have lost their process.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from pipec_model.errors import PipecError
from pipec_runtime.driver.mailbox import LOOK_EVERY
from pipec_runtime.records.step_ids import is_within
from pipec_runtime.scheduler.messages import CountsDecided, ReturnCounts, TakeCounts
from pipec_runtime.store import Store, counts, runs
from pipec_runtime.store.counts import StoredClaim
from pipec_runtime.store.runs import StoredRun
from pipec_runtime.store.steps import Steps

if TYPE_CHECKING:
    from pipec_runtime.backends.batch.orphans import OrphanJobs


class SharedCounts:
    def __init__(self, store: Store, run: StoredRun, limits: Mapping[str, int]) -> None:
        self._store, self._run, self._limits = store, run, limits
        # By step, the claim that is still to be written, or None if it is to be dropped.
        self._changes: dict[str, TakeCounts | None] = {}
        # The number of each claim that waits, with what its step was last told.
        self._waiting: dict[str, tuple[int, str | None]] = {}
        self._has_old_claims = run.attempts > 1
        self._last_look = 0.0
        # False until the run has had anything to do with counts, so that other runs need not call `settle`.
        self.is_in_use = self._has_old_claims

    def obey(self, order: TakeCounts | ReturnCounts) -> None:
        self.is_in_use = True
        self._waiting.pop(order.step, None)
        self._changes.pop(order.step, None)
        self._changes[order.step] = order if isinstance(order, TakeCounts) else None
        if isinstance(order, TakeCounts) and not order.is_in_use:
            self._waiting[order.step] = order.number, None

    def start_over(self) -> None:
        """The scheduler is about to replay the run, and will claim again what it still needs."""
        self._changes, self._waiting, self._has_old_claims = {}, {}, True

    def settle(self, now: float) -> list[CountsDecided]:
        """Write the changes, and give the news of the claims that wait. Call it only once a replay is complete."""
        has_changes = bool(self._changes or self._has_old_claims)
        if not has_changes and (not self._waiting or 0 <= now - self._last_look < LOOK_EVERY):
            return []
        self._last_look = now
        if not has_changes:
            # Most looks find nothing new, and should not take the write lock.
            claims, owners = self._live_claims()
            decisions = self._decisions(claims, owners)
            if all(decision is not None and decision == self._waiting[each.step][1] for each, decision in decisions):
                return []
        with self._store.transaction():
            self._write_changes()
            return list(self._decide()) if self._waiting else []

    def _write_changes(self) -> None:
        store, run = self._store, self._run.number
        old = {each.step: each for each in counts.all_claims(store) if each.run == run} if self._has_old_claims else {}
        takes = {step: take for step, take in self._changes.items() if take is not None}
        counts.drop_claims(store, run, (old.keys() | self._changes.keys()) - takes.keys())
        for step, take in takes.items():
            if not (step in old and old[step].is_held and old[step].counts == take.counts):
                counts.add_claim(store, run, take)
        self._changes, self._has_old_claims = {}, False

    def _decide(self) -> Iterator[CountsDecided]:
        for claim, decision in list(self._decisions(*self._live_claims())):
            number, told = self._waiting[claim.step]
            if decision is None:
                counts.grant_claim(self._store, claim)
                del self._waiting[claim.step]
            elif decision == told:
                continue
            else:
                self._waiting[claim.step] = number, decision
            yield CountsDecided(number, decision)

    def _decisions(
        self, claims: list[StoredClaim], owners: Mapping[int, StoredRun]
    ) -> Iterator[tuple[StoredClaim, str | None]]:
        """Each waiting claim of this run, with what it waits for, or with None if it may be granted."""
        taken, idle = Counter[str](), Counter[str]()
        first_taker: dict[str, StoredClaim] = {}
        for claim in sorted(claims, key=lambda claim: not claim.is_held):
            lacking = None if claim.is_held else self._lacking(claim, taken)
            if claim.run == self._run.number and claim.step in self._waiting:
                taker = first_taker.get(lacking or "", claim)
                yield claim, lacking and self._waits_for(lacking, taker, owners[taker.run])
            if claim.is_held and owners[claim.run].status != "running":
                idle.update(claim.counts)
            # A run with no process may keep its counts for days. One who waits for those keeps no place in the line.
            if claim.is_held or not self._lacking(claim, idle):
                taken.update(claim.counts)
                first_taker = dict.fromkeys(claim.counts, claim) | first_taker

    def _lacking(self, claim: StoredClaim, taken: Counter[str]) -> str | None:
        wanted = ((name, amount) for name, amount in claim.counts.items() if name in self._limits)
        return next((name for name, amount in wanted if taken[name] + amount > self._limits[name]), None)

    def _waits_for(self, name: str, taker: StoredClaim, run: StoredRun) -> str:
        status = "" if run.status == "running" else f"{run.status} "
        who = "this run" if run.number == self._run.number else f"the {status}run {run.id}"
        return f"waits for `{name}`, which {who} {'holds' if taker.is_held else 'asked for first'}"

    def _live_claims(self) -> tuple[list[StoredClaim], dict[int, StoredRun]]:
        """The claims that count, and their runs. Those that have died with their process are dropped."""
        claims = counts.all_claims(self._store)
        others = runs.runs_where(
            self._store, "WHERE number IN (SELECT run FROM claims) AND number != ?", self._run.number
        )
        owners = {run.number: run for run in (self._run, *others)}
        claims = [claim for claim in claims if claim.run in owners]
        for run in (run for run in others if run.status == "interrupted"):
            jobs = self._steps_with_live_jobs(run)
            own = (claim for claim in claims if claim.run == run.number)
            dead = {each.step for each in own if not (each.is_held and any(is_within(job, each.step) for job in jobs))}
            if dead and self._drop_dead(run, dead):
                claims = [claim for claim in claims if claim.run != run.number or claim.step not in dead]
        return claims, owners

    def _drop_dead(self, run: StoredRun, steps: set[str]) -> bool:
        """False if the run has been resumed meanwhile, and may count on these claims."""
        with self._store.transaction():
            if not runs.runs_where(self._store, "WHERE number = ? AND attempts = ?", run.number, run.attempts):
                return False
            counts.drop_claims(self._store, run.number, steps)
        return True

    def _steps_with_live_jobs(self, run: StoredRun) -> list[str]:
        rows = [row for row in Steps(self._store, run.number).rows("running") if row.live_job]
        if rows:
            # The run may have been cleared just now.
            with suppress(PipecError):
                return [row.id for row in rows if self._orphans.is_live(run, row)]
        return []

    @cached_property
    def _orphans(self) -> "OrphanJobs":
        from pipec_runtime.backends.batch.orphans import OrphanJobs

        return OrphanJobs(self._store)

"""Keeping and clearing runs, and the space that they take."""

from pipec.filesystem import invalid
from pipec.project import Project
from pipec_grammar.literals import parse_duration
from pipec_runtime.cache.eviction import trim_cache
from pipec_runtime.history import usage
from pipec_runtime.runs import cleanup
from pipec_runtime.store import runs


def keep_run(project: Project, run: str, pipeline: str | None, kept: bool) -> str:
    """Gives the run's id."""
    with project.store() as store:
        found = runs.find_run(store, run, pipeline)
        runs.set_kept(store, found, kept)
        return found.id


def clear_runs(project: Project, run: str | None, pipeline: str | None) -> cleanup.Clearance:
    """One run, one pipeline's, or with neither all."""
    with project.store() as store:
        if run is None:
            return cleanup.clear_runs(store, pipeline)
        return cleanup.clear_run(store, runs.find_run(store, run, pipeline).id)


def clear_cache(project: Project, unused_for: str | None) -> usage.CacheUsage:
    """Gives what was removed."""
    try:
        seconds = None if unused_for is None else parse_duration(unused_for)
    except ValueError as error:
        raise invalid(f"--unused-for: {error}") from None
    with project.store() as store:
        return usage.CacheUsage(*trim_cache(store, seconds))


def space(project: Project, run: str | None, pipeline: str | None) -> usage.Usage:
    with project.store() as store:
        return usage.usage_of(store, run, pipeline)

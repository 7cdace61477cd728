"""Keeping and clearing runs, and the space that they take."""

import os
from pathlib import Path

from pipec.filesystem import invalid
from pipec.project import Project
from pipec_grammar.literals import parse_duration
from pipec_runtime.cache.eviction import trim_cache
from pipec_runtime.files.work import network_file_system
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


def clear_uploads(project: Project) -> cleanup.RemovedUploads:
    """Those that nothing needs."""
    with project.store() as store:
        return cleanup.clear_uploads(store)


def network_warning(project: Project) -> str | None:
    home = Path(os.path.realpath(project.home))
    if kind := network_file_system(str(next(folder for folder in (home, *home.parents) if os.path.exists(folder)))):
        return (
            f"the run store {home} is on a network file system ({kind}), where its database can be damaged."
            " Set PIPEC_HOME to a local disk, and `work_dir` to the shared one"
        )
    return None


def space(project: Project, run: str | None, pipeline: str | None) -> usage.Usage:
    with project.store() as store:
        return usage.usage_of(store, run, pipeline)

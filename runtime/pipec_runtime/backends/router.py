"""Sends each job to the backend of its placement, once its environment is built."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from msgspec.structs import replace

from pipec_model.graph.nodes import StageNode
from pipec_model.graph.stages import PYTHON
from pipec_runtime.cache.code import Code
from pipec_runtime.environments.folders import EnvironmentDir
from pipec_runtime.environments.recipes import Recipe, recipe_of, unusable
from pipec_runtime.environments.versions import record_versions
from pipec_runtime.jobs.job import Backend, Cancelled, Done, Failed, Job, Software, StepError
from pipec_runtime.jobs.logs import Log
from pipec_runtime.jobs.process_groups import GRACE_SECONDS, ProcessGroup
from pipec_runtime.jobs.secrets import Secrets
from pipec_runtime.options import Options
from pipec_runtime.stages.python.tracebacks import failure_of


class _Build:
    def __init__(self, environment: Mapping[bytes, bytes]) -> None:
        self.group = ProcessGroup(environment)
        self.waiting: dict[int, tuple[Job, Done]] = {}
        self.thread: threading.Thread


class Router:
    """`backends` holds the run's own under None. `name_for` gives the backend of a node's new tries."""

    def __init__(
        self,
        backends: Mapping[str | None, Backend],
        name_for: Callable[[StageNode], str | None],
        environments: EnvironmentDir,
        folder: str,
        options: Options,
    ) -> None:
        self._backends = backends
        self._name_for = name_for
        self._environments = environments
        self._folder = folder
        self._uses_environments = not options.no_env
        self._variables = dict(os.environb)
        self._code = Code(folder)
        self._lock = threading.RLock()
        self._by_task: dict[str, tuple[Recipe, Software]] = {}
        self._built: set[Software] = set()
        self._builds: dict[Software, _Build] = {}

    @property
    def capacity(self) -> int:
        return max(backend.capacity for backend in self._backends.values())

    def submit(self, job: Job, done: Done) -> None:
        if job.task.node.env is not None and self._uses_environments:
            try:
                if not self._give_software(job, done):
                    return
            except (OSError, ValueError) as error:
                if job.submitted is None:
                    self._fail([(job, done)], Failed("env_failed", unusable(job.step, error)))
                    return
        self._backend_of(job).submit(job, done)

    def cancel(self, job: Job) -> None:
        with self._lock:
            for software, build in list(self._builds.items()):
                if waiter := build.waiting.pop(job.number, None):
                    if not build.waiting:
                        build.group.cancel()
                        del self._builds[software]
                    waiter[1](job, Cancelled(may_have_acted=False))
                    return
            self._backend_of(job).cancel(job)

    def close(self) -> None:
        with self._lock:
            builds, self._builds = list(self._builds.values()), {}
            for build in builds:
                build.waiting.clear()
                build.group.cancel()
        for build in builds:
            build.thread.join(2 * GRACE_SECONDS)
        for backend in self._backends.values():
            backend.close()
        self._environments.close()

    def _backend_of(self, job: Job) -> Backend:
        return self._backends[job.batch or self._name_for(job.task.node)]

    def _give_software(self, job: Job, done: Done) -> bool:
        """False if the job now waits for a build. One that an earlier process has handed over has had its build."""
        node = job.task.node
        if job.task.key not in self._by_task:
            recipe = recipe_of(node, self._folder)
            self._by_task[job.task.key] = recipe, self._environments.software(recipe)
        recipe, software = self._by_task[job.task.key]
        job.software = software
        if software.is_container and node.stage == PYTHON:
            job.software = replace(software, modules=tuple(map(str, self._code.needs(node)[0])))
        with self._lock:
            if software in self._built or job.submitted:
                return True
            if software not in self._builds:
                build = self._builds[software] = _Build(self._variables)
                arguments = recipe, software, build, job.task.place.files
                build.thread = threading.Thread(target=self._build, args=arguments, name="pipec-env", daemon=True)
                build.thread.start()
            self._builds[software].waiting[job.number] = job, done
        return False

    def _build(self, recipe: Recipe, software: Software, build: _Build, run_files: str) -> None:
        failure = None
        try:
            installed = self._environments.ensure(recipe, build.group)
            with self._lock:
                record_versions(run_files, installed)
        except Exception as error:
            failure = replace(failure_of(error), code="env_failed")
        with self._lock:
            if self._builds.get(software) is build:
                del self._builds[software]
            waiting, build.waiting = list(build.waiting.values()), {}
            if failure is None:
                self._built.add(software)
                for job, done in waiting:
                    self._backend_of(job).submit(job, done)
        if failure is not None:
            self._fail(waiting, failure)

    def _fail(self, waiting: list[tuple[Job, Done]], failure: Failed) -> None:
        """On another thread, since `done` may start the next job, and the caller may hold a lock for that."""

        def tell() -> None:
            for job, done in waiting:
                with suppress(StepError), closing(Log(job)) as log:
                    log.write(f"{failure.message}\n".encode(errors="replace"))
                done(job, Secrets(job.task.secrets).guard(failure))

        threading.Thread(target=tell, name="pipec-env", daemon=True).start()

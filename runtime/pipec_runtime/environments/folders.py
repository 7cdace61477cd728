"""The built environments in `env_dir`, which any number of runs and projects may share.

An environment holds its own path, so it is built in place. It exists only once its manifest does, and a folder with no
manifest is the rest of a build that was cut off.
"""

import fcntl
import os
import platform
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from pipec_model.graph.fingerprint import digest
from pipec_runtime.environments.containers import engine_for, registry_name
from pipec_runtime.environments.installers import CONDA_TOOLS, IMAGE_FILE, conda_tool, install
from pipec_runtime.environments.recipes import CONTAINER, Recipe
from pipec_runtime.jobs.job import Software, StepError
from pipec_runtime.jobs.process_groups import ANNOUNCE, ProcessGroup, how_it_ended
from pipec_runtime.records.run import Installed, local_time

_NAME = re.compile(r"[a-z]+-[0-9a-f]{16}")
_LOCK_SECONDS = 0.1
_LINES_OF_A_FAILURE = 20


class BuiltEnvironment(Installed, kw_only=True):
    """Its manifest."""

    name: str
    path: str
    built_at: str


class Cleared(Struct):
    """`in_use` names those that were left for a live run."""

    removed: list[str] = []
    in_use: list[str] = []


class EnvironmentDir:
    """Whatever `ensure` has given is kept from being cleared until this is closed."""

    def __init__(self, path: str, engine: str | None = None) -> None:
        self._path = path
        self._engine = engine
        self._in_use = ExitStack()

    def close(self) -> None:
        self._in_use.close()

    def software(self, recipe: Recipe) -> Software:
        """What the recipe gives once it is built. Raises `ValueError` if no engine suits its image."""
        if recipe.kind != CONTAINER:
            return Software(recipe.kind, self._folder(recipe))
        engine = engine_for(recipe, self._engine)
        if recipe.is_local:
            return Software(engine, recipe.image)
        pulled = f"{self._folder(recipe)}/{IMAGE_FILE}"
        return Software(engine, pulled if engine == "apptainer" else registry_name(recipe.image, engine))

    def check(self, recipe: Recipe, runs_here: bool) -> None:
        """Raises `ValueError` for a tool that is missing. A compute node may have an engine that this machine lacks."""
        kind = self.software(recipe).kind
        if kind == "conda" and conda_tool() is None and self._manifest(self._folder(recipe)) is None:
            raise ValueError(f"none of {', '.join(CONDA_TOOLS)} is on the PATH")
        if recipe.kind == CONTAINER and (runs_here or self.needs_building(recipe)) and not shutil.which(kind):
            raise ValueError(f"the container engine `{kind}` is not on the PATH")

    def find(self, recipe: Recipe) -> BuiltEnvironment | None:
        return self._manifest(self._folder(recipe)) if self.needs_building(recipe) else None

    def ensure(self, recipe: Recipe, group: ProcessGroup) -> Installed:
        """Build it, unless that is done. Raises `StepError`, also if `group` is cancelled."""
        if not self.needs_building(recipe):
            return Installed(recipe.kind, recipe.source, {})
        folder = self._folder(recipe)
        try:
            # An administrator's environments may be read-only.
            with suppress(OSError):
                self._in_use.enter_context(self._lock(folder, "use", fcntl.LOCK_SH, group))
            if (built := self._manifest(folder)) is None:
                with self._lock(folder, "build", fcntl.LOCK_EX, group):
                    built = self._manifest(folder) or self._build(recipe, folder, group)
        except OSError as error:
            raise _failed(recipe, f"{error.strerror}: {error.filename or folder}") from None
        return Installed(recipe.kind, recipe.source, built.packages)

    def all(self) -> list[BuiltEnvironment]:
        return sorted(filter(None, map(self._manifest, self._folders())), key=lambda each: each.built_at)

    def clear(self, of_live_jobs: Collection[tuple[str, str]]) -> Cleared:
        """`of_live_jobs` has the kind and source of each that a batch job may use, since a job holds no lock."""
        cleared = Cleared()
        for folder in self._folders():
            if (built := self._manifest(folder)) and (built.kind, built.source) in of_live_jobs:
                cleared.in_use.append(built.name)
                continue
            with self._lock_file(folder, "use") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    cleared.in_use.append(os.path.basename(folder))
                    continue
                Path(f"{folder}.json").unlink(missing_ok=True)
                shutil.rmtree(folder)
                cleared.removed.append(os.path.basename(folder))
        return cleared

    def needs_building(self, recipe: Recipe) -> bool:
        if recipe.kind != CONTAINER:
            return True
        # Where only the compute nodes have Docker or Podman, each pulls for itself.
        engine = engine_for(recipe, self._engine)
        return not recipe.is_local and (engine == "apptainer" or shutil.which(engine) is not None)

    def _folder(self, recipe: Recipe) -> str:
        kind = engine_for(recipe, self._engine) if recipe.kind == CONTAINER else recipe.kind
        python = (sys.base_prefix, *sys.version_info[:2]) if kind == "pip" else None
        return f"{self._path}/{kind}-{digest([recipe.digest, sys.platform, platform.machine(), python])[:16]}"

    def _folders(self) -> Iterator[str]:
        with suppress(FileNotFoundError):
            yield from (f"{self._path}/{name}" for name in sorted(os.listdir(self._path)) if _NAME.fullmatch(name))

    def _manifest(self, folder: str) -> BuiltEnvironment | None:
        """None also for an environment that has moved, or whose interpreter has gone."""
        with suppress(OSError, msgspec.DecodeError):
            built = msgspec.json.decode(Path(f"{folder}.json").read_bytes(), type=BuiltEnvironment)
            if os.path.samefile(built.path, folder) and (built.kind != "pip" or os.path.exists(f"{folder}/bin/python")):
                return built
        return None

    def _build(self, recipe: Recipe, folder: str, group: ProcessGroup) -> BuiltEnvironment:
        manifest = Path(f"{folder}.json")
        manifest.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        try:
            packages = install(recipe, self.software(recipe).kind, folder, lambda words: _run(words, recipe, group))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        name, now = os.path.basename(folder), local_time(time.time())
        built = BuiltEnvironment(recipe.kind, recipe.source, packages, name=name, path=folder, built_at=now)
        draft = Path(f"{folder}.draft")
        draft.write_bytes(msgspec.json.encode(built))
        draft.replace(manifest)
        return built

    def _lock_file(self, folder: str, purpose: str) -> IO[bytes]:
        os.makedirs(f"{self._path}/locks", exist_ok=True)
        return open(f"{self._path}/locks/{os.path.basename(folder)}.{purpose}", "a+b")

    def _lock(self, folder: str, purpose: str, kind: int, group: ProcessGroup) -> IO[bytes]:
        with ExitStack() as on_failure:
            lock = on_failure.enter_context(self._lock_file(folder, purpose))
            while not group.cancelled:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, kind | fcntl.LOCK_NB)
                    on_failure.pop_all()
                    return lock
                time.sleep(_LOCK_SECONDS)
        raise StepError("env_failed", "the build was cancelled")


def _run(words: Sequence[str], recipe: Recipe, group: ProcessGroup) -> str:
    """As a process group, so that a build ends with the run."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        script = f'{ANNOUNCE}; cd "$1" && shift && exec "$@"'
        pid = group.start(["-c", script, "pipec", recipe.folder, *words], output.fileno(), errors.fileno())
        try:
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        finally:
            group.end()
        output.seek(0)
        errors.seek(0)
        printed, said = (each.read().decode(errors="replace") for each in (output, errors))
    if status:
        last_lines = "\n".join((said.strip() or printed.strip()).splitlines()[-_LINES_OF_A_FAILURE:])
        raise _failed(recipe, last_lines or f"{os.path.basename(words[0])} {how_it_ended(status)}")
    return printed


def _failed(recipe: Recipe, why: str) -> StepError:
    return StepError("env_failed", f"the {recipe.kind} environment `{recipe.source}` could not be built: {why}")

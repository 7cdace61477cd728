"""Putting an archive's files and state in a folder: all of them, or none.

The files are first written out of sight and then renamed into place, so that even a kill leaves no half of an archive,
except in the moment between two renames.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import json

from pipec.archive.manifest import RESERVED, STAGING, File, Manifest, Variable, refused
from pipec.archive.read import Archive, open_archive
from pipec.filesystem import refusing
from pipec.project import Project
from pipec_runtime.store import Store
from pipec_runtime.store.variables import set_variable, stored_variables


def import_archive(project: Project, path: Path, folder: Path) -> tuple[Manifest, list[str]]:
    """Give the manifest and the paths written. A file that is there with the same content is left as it is."""
    folder = Path(os.path.realpath(folder))
    with open_archive(path) as archive, Project.at(folder).store() as store, refusing(f"import into {folder}"):
        manifest = archive.manifest
        homes = {Path(os.path.realpath(home)) for home in (store.home, project.home)}
        for name in [*(file.path for file in manifest.files), *(each.file for each in manifest.state)]:
            _check_route_to(folder, name, homes)
        new = [file for file in manifest.files if _is_new(folder, file)]
        _new_variables(store, folder, manifest.state)
        base = next(each for each in (folder, *folder.parents) if each.exists())
        with _staging(base) as staging, ExitStack() as undo:
            for file in new:
                with refusing(f"write {folder / file.path}"):
                    _write(archive, file, staging / folder.relative_to(base) / file.path)
            _move_in(staging, base, undo)
            # The state goes last, as a commit cannot be undone. A run may have stored something meanwhile.
            if manifest.state:
                with store.transaction():
                    for variable in _new_variables(store, folder, manifest.state):
                        set_variable(store, folder / variable.file, variable.name, variable.value)
            undo.pop_all()
    return manifest, [file.path for file in new]


def _check_route_to(folder: Path, name: str, homes: set[Path]) -> None:
    target = folder / name
    for step in (target, *target.parents):
        if step.is_symlink():
            raise refused(step, "is a symbolic link, and an import follows none")
        if step in homes or step.name in RESERVED or _is_store(step):
            raise refused(target, "leads into a run store or `.git`")
        if step != target and step.exists() and not step.is_dir():
            raise refused(step, "is a file, where the archive needs a folder")


def _is_store(folder: Path) -> bool:
    return os.path.isfile(Store(folder).path)


def _is_new(folder: Path, file: File) -> bool:
    target = folder / file.path
    if not target.exists():
        return True
    if target.is_file() and target.stat().st_size == file.size:
        with target.open("rb") as existing:
            if hashlib.file_digest(existing, "sha256").hexdigest() == file.sha256:
                return False
    raise refused(target, "exists with other content; move it away, or import into another folder")


def _new_variables(store: Store, folder: Path, state: list[Variable]) -> list[Variable]:
    stored = {file: stored_variables(store, folder / file) for file in {variable.file for variable in state}}
    for variable in state:
        if _canonical(stored[variable.file].get(variable.name, variable.value)) != _canonical(variable.value):
            advice = "`pipec state reset` forgets it"
            raise refused(f"{variable.file}:{variable.name}", f"is stored with another value in {store.home}; {advice}")
    return [variable for variable in state if variable.name not in stored[variable.file]]


def _canonical(value: Any) -> bytes:
    """To `==`, `true` is 1."""
    return json.encode(value, order="sorted")


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """An empty, hidden folder in `folder`. The lock makes it safe to remove the one that a killed import left."""
    staging = folder / STAGING
    with ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        yield staging


def _write(archive: Archive, file: File, draft: Path) -> None:
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.touch(0o777 if file.executable else 0o666, exist_ok=False)
    with draft.open("wb") as sink:
        sink.writelines(archive.chunks(file))


def _move_in(staging: Path, folder: Path, undo: ExitStack) -> None:
    """A folder that is not there yet comes whole, with one rename."""
    for draft in sorted(staging.iterdir()):
        target = folder / draft.name
        if not os.path.lexists(target):
            shutil.move(draft, target)
            undo.callback(_move_back, target, draft)
        elif draft.is_dir() and not target.is_symlink():
            _move_in(draft, target, undo)
        else:
            raise refused(target, "appeared during the import")


def _move_back(target: Path, draft: Path) -> None:
    """The fault that led to the rollback is the one to report."""
    with suppress(OSError):
        shutil.move(target, draft)

"""Putting an archive's files and state in a folder: all of them, or none."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec import json

from pipec.archive.manifest import File, Manifest, Variable, refused
from pipec.archive.reading import Archive, open_archive
from pipec.project import refusing, replacing, store_home
from pipec_runtime.store import Store
from pipec_runtime.store.variables import set_variable, stored_variables


def import_archive(path: Path, folder: Path) -> tuple[Manifest, list[str]]:
    """Give the manifest and the paths written. A file that is there with the same content is left as it is."""
    folder = Path(os.path.realpath(folder))
    with open_archive(path) as archive, Store(store_home(folder)) as store, ExitStack() as undo:
        manifest = archive.manifest
        homes = {Path(os.path.realpath(home)) for home in (store.home, store_home())}
        with refusing(f"import into {folder}"):
            for name in [*(file.path for file in manifest.files), *(each.file for each in manifest.state)]:
                _check_way(folder, name, homes)
            new = [file for file in manifest.files if _is_new(folder, file)]
        _new_variables(store, folder, manifest.state)
        for file in new:
            with refusing(f"write {folder / file.path}"):
                _write(archive, file, folder / file.path, undo)
        # The state goes last, as a commit cannot be undone. A run may have stored something meanwhile.
        if manifest.state:
            with store.transaction():
                for variable in _new_variables(store, folder, manifest.state):
                    set_variable(store, folder / variable.file, variable.name, variable.value)
        undo.pop_all()
    return manifest, [file.path for file in new]


def _check_way(folder: Path, name: str, homes: set[Path]) -> None:
    target = folder / name
    for step in (target, *target.parents):
        if step.is_symlink():
            raise refused(step, "is a symbolic link, and an import follows none")
        if step in homes or step.name in (".git", ".pipec") or _is_store(step):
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


def _write(archive: Archive, file: File, target: Path, undo: ExitStack) -> None:
    for folder in reversed(target.parents):
        if not folder.exists():
            folder.mkdir()
            undo.callback(_if_possible, folder.rmdir)
    with replacing(target) as draft:
        if os.path.lexists(target):
            raise refused(target, "appeared during the import")
        draft.touch(0o777 if file.executable else 0o666, exist_ok=False)
        with draft.open("wb") as sink:
            sink.writelines(archive.chunks(file))
        undo.callback(_if_possible, target.unlink)


def _if_possible(remove: Callable[[], None]) -> None:
    """The fault that led to the rollback is the one to report."""
    with suppress(OSError):
        remove()

"""Writing an archive. Nothing in it tells when, where or by whom it was made."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from pipec.api.diagnostics import GraphInvalid
from pipec.archive.dependencies import Dependencies, dependencies_of, packages_for
from pipec.archive.manifest import (
    CHUNK_BYTES,
    FORMAT,
    MANIFEST,
    File,
    Manifest,
    Variable,
    check_contents,
    encode_manifest,
    refused,
)
from pipec.filesystem import invalid, refusing, replacing
from pipec.project import Project
from pipec_grammar.diagnostic import Diagnostic
from pipec_runtime.store.variables import stored_variables


def export_archive(
    project: Project, path: Path, output: Path, includes: Sequence[Path] = (), with_state: bool = False
) -> tuple[Manifest, list[Diagnostic]]:
    """Write the archive, and give its manifest with the file's warnings and infos."""
    if os.path.exists(output) and not os.path.isfile(output):
        raise invalid(f"cannot write {output}: an archive must be a regular file")
    found, target = dependencies_of(path), os.path.realpath(output)
    files = found.files | {file for each in includes for file in _included(project, each, target)}
    if any(os.path.realpath(file) == target for file in files):
        raise invalid(f"the archive would replace {output}, which it must hold")
    root = Path(os.path.commonpath([*found.folders, *(file.parent for file in files)]))
    named = dict(sorted((file.relative_to(root).as_posix(), file) for file in files))
    sizes = {name: _size(file) for name, file in named.items()}
    check_contents(list(named), sum(sizes.values()))
    _require_movable(found, root)
    packages, unresolved = packages_for(found)
    state = _stored(project, found, root) if with_state else []
    with refusing(f"write {output}"), replacing(output) as draft, ZipFile(draft, "w") as archive:
        listed = [_add(archive, name, file, sizes[name]) for name, file in named.items()]
        entry = found.entry.relative_to(root).as_posix()
        manifest = Manifest(FORMAT, entry, found.pipelines, listed, packages, unresolved, state)
        archive.writestr(_member(MANIFEST, executable=False), encode_manifest(manifest))
    return manifest, found.diagnostics


def _included(project: Project, path: Path, output: str) -> Iterator[Path]:
    """A file, or those below a folder but for hidden ones, bytecode, the run store and the archive itself."""
    path = Path(os.path.abspath(path))
    if not os.path.isdir(path):
        yield path
        return
    left_out, pending = {output, os.path.realpath(project.home)}, [path]
    while pending:
        with refusing(f"search {(folder := pending.pop())}"):
            for each in folder.iterdir():
                if each.name.startswith(".") or each.name == "__pycache__" or os.path.realpath(each) in left_out:
                    continue
                if each.is_dir() and not each.is_symlink():
                    pending.append(each)
                else:
                    yield each


def _size(file: Path) -> int:
    with refusing(f"read {file}"):
        status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        raise refused(file, "is not a regular file, so an archive cannot hold it")
    return status.st_size


def _require_movable(found: Dependencies, root: Path) -> None:
    """A copy in another folder must need the copied files and no others."""
    advice = "name each file by a direct relative path, not an absolute one or one through a link"
    with refusing("make a trial copy"), tempfile.TemporaryDirectory() as scratch:
        moved = Path(scratch).resolve()
        for file in found.files:
            copy = moved / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        try:
            again = dependencies_of(moved / found.entry.relative_to(root))
        except GraphInvalid as error:
            cause = next(each.message for each in error.found if each.severity == "error")
            raise invalid(f"{found.entry.name} would not work in another folder ({cause}); {advice}") from None
    for path in sorted(again.code_folders | again.files):
        if not path.is_relative_to(moved):
            raise invalid(f"{found.entry.name} would still need {path} in another folder; {advice}")


def _stored(project: Project, found: Dependencies, root: Path) -> list[Variable]:
    with project.store() as store:
        return [
            Variable(file.relative_to(root).as_posix(), name, value)
            for file in sorted({file for file, _ in found.variables})
            for name, value in stored_variables(store, file).items()
            if (file, name) in found.variables
        ]


def _add(archive: ZipFile, name: str, file: Path, size: int) -> File:
    with refusing(f"read {file}"):
        executable = bool(file.stat().st_mode & stat.S_IXUSR)
        source = file.open("rb")
    member, digest, left = _member(name, executable), hashlib.sha256(), size
    member.file_size = size
    with source, archive.open(member, "w") as sink:
        while chunk := source.read(min(left, CHUNK_BYTES)):
            left -= sink.write(chunk)
            digest.update(chunk)
        if left or source.read(1):
            raise refused(file, "changed while it was being read")
    return File(name, size, digest.hexdigest(), executable)


def _member(name: str, executable: bool) -> ZipInfo:
    member = ZipInfo(name)
    member.compress_type = ZIP_DEFLATED
    member.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
    return member

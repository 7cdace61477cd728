"""Copying results to a folder of the user's, and keeping track of what was put there.

A record in the store lists each name that a pipeline has published in that folder, with its digest and how the copy
looked. With it, an unchanged file is left alone without being read, and a file that is no longer a result can be told
from one that the user made or edited.
"""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from pipec_runtime.files.companions import stem_of
from pipec_runtime.files.copies import replace_with_copy
from pipec_runtime.files.folders import make_folders
from pipec_runtime.files.identity import Identities
from pipec_runtime.files.trees import Entry, walk
from pipec_runtime.files.work import WorkFolders, is_within

_FOLDER = "folder"


class Published(Struct):
    """`copied` counts files. Those that are no longer results are `stale`, `pruned`, or `edited` and so spared."""

    copied: int = 0
    stale: list[str] = []
    pruned: list[str] = []
    edited: list[str] = []


class CannotPublish(Exception):
    """Its text is the target, and the cause."""

    def __init__(self, source: str, target: str, cause: OSError) -> None:
        super().__init__(f"{target}: {cause.strerror or cause}")
        self.source = source


def publish(sources: Mapping[str, str], folder: str, publisher: str, work: WorkFolders, prune: bool) -> Published:
    """Copy each source to its name in `folder`. `publisher` names the pipeline. Raises `CannotPublish` or `OSError`."""
    folder = os.path.realpath(folder)
    place = _digest(os.path.relpath(folder, work.home))
    make_folders(records := f"{work.home}/published")
    with _turn_at(f"{records}/{place}.lock"):
        publication = _Publication(folder, f"{records}/{place}-{_digest(publisher)}.json", work)
        publication.copy(sources)
        publication.settle_stale(prune)
        return publication.outcome


class _Publication:
    """In the record, each name has its content (a digest, a link's text or "folder"), and its copy's stamp."""

    def __init__(self, folder: str, record: str, work: WorkFolders) -> None:
        self.outcome = Published()
        self._folder = folder
        self._record = record
        self._work = work
        self._identities = Identities(work)
        # One name for all drafts, so that the next publication finds what a killed one left.
        self._draft = f".pipec-{_digest(work.home)}.tmp"
        self._saved = ""
        self._names: dict[str, list[str]] = {}
        self._folders: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._saved = Path(record).read_text(encoding="ascii")
            self._names, self._folders = json.loads(self._saved)
        self._given: dict[str, tuple[Entry, str]] = {}

    def copy(self, sources: Mapping[str, str]) -> None:
        folders: dict[str, str] = {}
        for name, source in sources.items():
            with self._explained(source, name):
                self._add(name, source, folders)
        outdated = []
        for name, (entry, content) in self._given.items():
            with self._explained(entry.path, name):
                if not self._holds(name, content, entry):
                    outdated.append(name)
        # Recorded first, so that a copy which a killed publication made can be pruned later.
        self._names |= {name: [self._given[name][1], ""] for name in outdated if name not in self._names}
        self._folders = {}
        if outdated:
            self._save()
        try:
            for name in outdated:
                with self._explained(self._given[name][0].path, name):
                    self._write(name, *self._given[name])
            self._keep_order_of_times(outdated)
            self._folders = folders
        finally:
            self._save()

    def settle_stale(self, prune: bool) -> None:
        stale = sorted(self._names.keys() - self._given.keys(), reverse=True)
        folded = {name.casefold(): name for name in self._given} if stale else {}
        plain = {""}
        for name in stale:
            path, content = f"{self._folder}/{name}", self._names[name][0]
            is_there = os.path.lexists(path) and not self._is_behind_a_link(name, plain)
            if not is_there or self._is_given_otherwise(name, folded):
                del self._names[name]
            elif not prune:
                self.outcome.stale += [] if content == _FOLDER else [name]
            elif content == _FOLDER:
                with suppress(OSError):
                    os.rmdir(path)
                    del self._names[name]
            else:
                if self._holds(name, content):
                    os.remove(path)
                    self.outcome.pruned.append(name)
                else:
                    self.outcome.edited.append(name)
                del self._names[name]
        for names in (self.outcome.stale, self.outcome.pruned, self.outcome.edited):
            names.reverse()
        self._save()

    def _add(self, name: str, source: str, folders: dict[str, str]) -> None:
        real = self._work.real_path(source)
        status = os.stat(real)
        if not stat.S_ISDIR(status.st_mode):
            self._given[name] = Entry(name, "file", real, status), self._identities.of_file(real, status)
            return
        target = os.path.realpath(f"{self._folder}/{name}")
        if target != real and is_within(target, real):
            raise OSError(errno.EINVAL, "a folder cannot be copied into itself")
        folders[name] = self._identities.of(real).digest
        is_same = self._folders.get(name) == folders[name]
        self._given[name] = Entry(name, "folder", real, status), _FOLDER
        for entry in walk(real, lambda path: bool(self._work.holding(path)), self._work.all):
            inner = f"{name}/{entry.name}"
            if entry.kind == "link" and _is_real_folder(f"{self._folder}/{inner}") and os.path.isdir(entry.path):
                # A folder there may hold the user's files, so it is filled and not replaced.
                self._add(inner, entry.path, folders)
            elif entry.kind == "file":
                known = self._names[inner][0] if is_same and inner in self._names else None
                self._given[inner] = entry, known or self._identities.of_file(entry.path, entry.status)
            elif entry.kind != "other":
                self._given[inner] = entry, f"link {entry.link}" if entry.link else _FOLDER

    def _holds(self, name: str, content: str, source: Entry | None = None) -> bool:
        """Whether the folder has this content under the name. If so, that is recorded, unless it is the source."""
        path, recorded = f"{self._folder}/{name}", self._names.get(name, ["", ""])
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode) and source and not source.link and not recorded[0].startswith("link "):
                status = os.stat(path)
            if recorded == [content, _stamp(status)]:
                return True
            if stat.S_ISREG(status.st_mode):
                is_comparable = source is None or (source.kind == "file" and source.status.st_size == status.st_size)
                holds = is_comparable and self._identities.of_file(path, status) == content
            else:
                holds = content == (_FOLDER if stat.S_ISDIR(status.st_mode) else f"link {os.readlink(path)}")
        except OSError:
            return False
        if holds and source and os.path.samestat(source.status, status):
            self._names.pop(name, None)
        elif holds:
            self._names[name] = [content, _stamp(status)]
        return holds

    def _write(self, name: str, entry: Entry, content: str) -> None:
        path = f"{self._folder}/{name}"
        if os.path.islink(path) and not entry.link:
            # A link of the user's own is written through. One that was published gives way.
            if self._names[name][0].startswith("link "):
                os.remove(path)
            path = os.path.realpath(path)
        if entry.kind == "folder":
            if os.path.isfile(path) and self._names[name][1] == _stamp(os.lstat(path)):
                os.remove(path)
            make_folders(path)
        else:
            make_folders(above := os.path.dirname(path))
            _remove_draft(draft := f"{above}/{self._draft}")
            if entry.link:
                os.symlink(entry.link, draft)
                try:
                    os.replace(draft, path)
                finally:
                    _remove_draft(draft)
            elif os.path.exists(path) and not os.path.isfile(path):
                # Renaming would destroy a device, such as /dev/null.
                shutil.copyfile(entry.path, path)
            else:
                replace_with_copy(entry.path, path, draft, entry.status)
            self.outcome.copied += 1
        self._names[name] = [content, _stamp(os.lstat(path))]

    def _keep_order_of_times(self, written: list[str]) -> None:
        """An index whose content is the same must not end up older than its new data."""
        stems = {(os.path.dirname(name), stem_of(os.path.basename(name))) for name in written}
        for name in self._given.keys() & self._names.keys() - set(written) if written else ():
            entry, content = self._given[name]
            if entry.kind == "file" and (os.path.dirname(name), stem_of(os.path.basename(name))) in stems:
                with suppress(OSError):
                    if os.stat(path := f"{self._folder}/{name}").st_mtime_ns != entry.status.st_mtime_ns:
                        os.utime(path, ns=(entry.status.st_atime_ns, entry.status.st_mtime_ns))
                        self._names[name] = [content, _stamp(os.stat(path))]

    def _is_behind_a_link(self, name: str, plain: set[str]) -> bool:
        """`plain` gathers the folders that are known not to be."""
        above = []
        while (name := os.path.dirname(name)) not in plain:
            if os.path.islink(f"{self._folder}/{name}"):
                return True
            above.append(name)
        plain.update(above)
        return False

    def _is_given_otherwise(self, name: str, folded: dict[str, str]) -> bool:
        """Where letter case does not count, an old name may be a new one's file."""
        with suppress(OSError, KeyError):
            return os.path.samestat(*(os.lstat(f"{self._folder}/{n}") for n in (name, folded[name.casefold()])))
        return False

    def _save(self) -> None:
        # The standard library's JSON, since it can write a name that is not UTF-8.
        if (text := json.dumps([self._names, self._folders])) != self._saved:
            Path(draft := f"{self._record}.tmp").write_text(text, encoding="ascii")
            os.replace(draft, self._record)
            self._saved = text

    @contextmanager
    def _explained(self, source: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CannotPublish(source, f"{self._folder}/{name}", error) from None


@contextmanager
def _turn_at(lock: str) -> Iterator[None]:
    with open(lock, "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _remove_draft(draft: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(draft)


def _is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _stamp(status: os.stat_result) -> str:
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]

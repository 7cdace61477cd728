"""The content of files and folders: its digest, and copies of it. Links are followed."""

import errno
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pipec_runtime.files.work import DIGESTS

# A smaller file is read about as fast as a note of its digest would be.
_WORTH_A_NOTE = 1 << 18
_SMALL = 1 << 16
_FEW = 32
_SECOND = 10**9


class Contents:
    """Digests files on any thread, leaving out the store at `home`. Its methods raise `OSError`.

    It notes the digests of large files in the store, unless it is `read_only`.
    """

    def __init__(self, home: Path, read_only: bool = False) -> None:
        self.home = home
        self._read_only = read_only
        self._known: dict[str, str] = {}

    def digest(self, path: str) -> str:
        if not os.path.isdir(path):
            return self._of_file(path)
        whole = hashlib.sha256(b"folder")
        for name, kind in self._inside(path):
            content = self._of_file(os.path.join(path, name)) if kind == "file" else kind
            whole.update(os.fsencode(f"{name}\0{content}\0"))
        return whole.hexdigest()

    def copy(self, source: str, target: str) -> None:
        """Never a hard link, through which an edit of one would reach the other."""
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(source):
            shutil.copy(source, target)
            return
        os.mkdir(target)
        for name, kind in self._inside(source):
            if kind == "folder":
                os.mkdir(os.path.join(target, name))
            else:
                shutil.copy(os.path.join(source, name), os.path.join(target, name), follow_symlinks=kind == "file")

    def _inside(self, top: str) -> Iterator[tuple[str, Literal["file", "folder", "other"]]]:
        """All below a folder, in a fixed order. A link that leads nowhere, or back up, is `other`."""
        store = _identity(os.stat(self.home)) if self.home.exists() else None
        pending = [("", {_identity(os.stat(top))})]
        while pending:
            folder, above = pending.pop()
            for entry in sorted(os.listdir(os.path.join(top, folder))):
                name = os.path.join(folder, entry)
                path = os.path.join(top, name)
                if os.path.isfile(path):
                    yield name, "file"
                elif not os.path.isdir(path) or (identity := _identity(os.stat(path))) in above:
                    yield name, "other"
                elif identity != store:
                    yield name, "folder"
                    pending.append((name, above | {identity}))

    def _of_file(self, path: str) -> str:
        now, status = time.time_ns(), os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            # Reading a pipe would take its data from the step.
            raise OSError(errno.EINVAL, "not a regular file", path)
        stamp = _stamp(status)
        if digest := self._known.get(stamp) or self._noted(status):
            return digest
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if _stamp(os.fstat(file.fileno())) != stamp:
                raise OSError(errno.EBUSY, "it is being written", path)
        if _has_settled(status, now):
            self._known[stamp] = digest
            self._note(status, digest)
        return digest

    def _noted(self, status: os.stat_result) -> str | None:
        if status.st_size >= _WORTH_A_NOTE:
            with suppress(OSError):
                return os.readlink((self.home / DIGESTS) / _stamp(status))
        return None

    def _note(self, status: os.stat_result, digest: str) -> None:
        """A note is the text of a symbolic link, which is written whole or not at all."""
        if status.st_size >= _WORTH_A_NOTE and not self._read_only:
            with suppress(OSError):
                (self.home / DIGESTS).mkdir(exist_ok=True)
                os.symlink(digest, (self.home / DIGESTS) / _stamp(status))


class TooMuch(Exception):
    """More than may be read without a thread to do it."""


class FewContents(Contents):
    """Handles a few small files, in less time than it takes to start a thread, and raises `TooMuch` for more."""

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._files_left = _FEW

    def digest(self, path: str) -> str:
        return hashlib.sha256(self._read(path)[0]).hexdigest()

    def copy(self, source: str, target: str) -> None:
        data, mode = self._read(source)
        try:
            os.mkdir(os.path.dirname(target))
        except OSError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(data)
            os.fchmod(file.fileno(), mode)

    def _read(self, path: str) -> tuple[bytes, int]:
        status = os.stat(path)
        self._files_left -= 1
        if self._files_left < 0 or status.st_size >= _SMALL or not stat.S_ISREG(status.st_mode):
            raise TooMuch
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = os.read(descriptor, _SMALL)
        finally:
            os.close(descriptor)
        if len(data) != status.st_size:
            raise TooMuch
        return data, stat.S_IMODE(status.st_mode)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_dev}-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _has_settled(status: os.stat_result, now: int) -> bool:
    """Whether another write would show in the file's times. Some file systems count them in two whole seconds."""
    grain = _SECOND // 20 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    return max(status.st_mtime_ns, status.st_ctime_ns) < now - grain

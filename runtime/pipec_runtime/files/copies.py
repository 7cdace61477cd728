"""Copies of one file, with its mode and times: by reflink where the file system has it, or else byte by byte."""

import errno
import fcntl
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# From linux/fs.h. `fcntl` has the name only from Python 3.12.
_FICLONE = 0x40049409
_ONE_READ = 1 << 16
# The devices that have refused a reflink.
_without_reflinks: set[int] = set()


def copy_file(source: str, target: str, status: os.stat_result) -> None:
    """`status` is how the source looked when it was chosen. Raises `OSError` if it has changed since."""
    if status.st_size >= _ONE_READ and reflink(source, target, status):
        return
    with open(source, "rb", buffering=0) as old, open(target, "wb", opener=_private) as new:
        if status.st_size < _ONE_READ:
            new.write(old.read())
            new.flush()
        else:
            shutil.copyfile(source, target)
        _finish(source, os.fstat(old.fileno()), new.fileno(), status)


def reflink(source: str, target: str, status: os.stat_result) -> bool:
    """Make a copy that shares the source's blocks until either is written, if the file system can.

    If not, an empty `target` may be left.
    """
    if sys.platform != "linux" or status.st_dev in _without_reflinks:
        return False
    with open(source, "rb", buffering=0) as old, open(target, "wb", buffering=0, opener=_private) as new:
        try:
            fcntl.ioctl(new, _FICLONE, old.fileno())
        except OSError as error:
            if error.errno in (errno.EOPNOTSUPP, errno.ENOTTY, errno.ENOSYS):
                _without_reflinks.add(status.st_dev)
            return False
        _finish(source, os.fstat(old.fileno()), new.fileno(), status)
    return True


def replace_with_copy(source: str, target: str, draft: str, status: os.stat_result) -> None:
    """The copy appears whole or not at all. It is written as `draft`, on the target's file system."""
    with _alone_with(draft):
        try:
            copy_file(source, draft, status)
            os.replace(draft, target)
        except BaseException:
            with suppress(OSError):
                os.remove(draft)
            raise


def draft_beside(target: str) -> str:
    """One name for each target, so that a copy replaces what a killed one left."""
    folder, name = os.path.split(target)
    return os.path.join(folder, f".pipec-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.tmp")


def take_mode_and_times(target: str | int, status: os.stat_result) -> None:
    """Some file systems keep neither, which is no reason to lose the content."""
    with suppress(PermissionError):
        os.chmod(target, stat.S_IMODE(status.st_mode))
    with suppress(PermissionError):
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def require_unchanged(path: str, now: os.stat_result, before: os.stat_result) -> None:
    if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
        raise OSError(errno.EBUSY, "it is being written", path)


@contextmanager
def _alone_with(draft: str) -> Iterator[None]:
    """Two copies to one target take turns, where the file system has locks."""
    while True:
        if os.path.lexists(draft) and not os.access(draft, os.W_OK):
            # A killed copy got as far as making it read-only.
            os.remove(draft)
        with open(draft, "ab", opener=_private) as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            if os.path.lexists(draft) and os.path.samestat(os.fstat(file.fileno()), os.lstat(draft)):
                yield
                return


def _finish(source: str, now: os.stat_result, target: int, status: os.stat_result) -> None:
    require_unchanged(source, now, status)
    take_mode_and_times(target, status)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)

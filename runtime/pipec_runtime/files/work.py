"""The folders where a store keeps files, and what lies where in them."""

import os
from pathlib import Path

from msgspec import Struct

RUNS = "runs"
CACHE = "cache"
SHARED = "shared"
DIGESTS = "digests"
UPLOADS = "uploads"
# A file in a `work_dir`, and in each store's subfolder of it, where it holds the path of the store.
MARK = ".pipec-work"
# In a run's folder: what a partial run took from other runs.
GIVEN = "given"
# In a run's folder, these are on their way to another place. A killed process may leave some behind.
DRAFT = "draft-"
_NETWORK_KINDS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "glusterfs", "afs", "afp", "panfs", "sshfs")


class WorkFolders(Struct, frozen=True):
    """The store's own folder, `home`, and its subfolder in each `work_dir` that it has used. All are real paths.

    A copy of a store also knows the folders of its original. It reads those, but clears only the `owned` ones.
    """

    home: str
    all: tuple[str, ...]
    owned: tuple[str, ...]

    def holding(self, path: str) -> str | None:
        """The work folder that a path lies in."""
        for folder in reversed(self.all):
            if is_within(path, folder):
                return folder
        return None

    def real_path(self, path: str) -> str:
        """As `os.path.realpath`, but it does not look again at the way to a work folder."""
        if above := self.holding(path):
            for name in path.removeprefix(above).split(os.sep)[1:]:
                if name in ("", os.curdir, os.pardir) or os.path.islink(above := f"{above}/{name}"):
                    break
            else:
                return path
        return os.path.realpath(path)

    def step_folder_of(self, path: str) -> str | None:
        """The `runs/RUN/JOB` that a path is, or lies in, or the like of it under `given`."""
        if folder := self.holding(path):
            match path.removeprefix(folder).split(os.sep, 4):
                case ["", "runs", run, job, *_] if job.isdecimal():
                    return f"{folder}/{RUNS}/{run}/{job}"
                case ["", "runs", run, "given", rest]:
                    return f"{folder}/{RUNS}/{run}/{GIVEN}/{rest.partition(os.sep)[0]}"
        return None

    def is_in_run(self, run_folder: str, real_path: str) -> bool:
        """Whether a path with no links in it is in a run's folder, or in a tree that runs share by a link."""
        return is_within(real_path, run_folder) or is_within(real_path, f"{work_folder_of(run_folder)}/{SHARED}")


def mark_as_work_folder(folder: str, home: str) -> None:
    """Make a store's subfolder of a `work_dir`, unless it is there already. Raises `OSError`."""
    mark = Path(folder, MARK)
    if not mark.exists() or mark.read_bytes() != os.fsencode(home):
        mark.parent.mkdir(parents=True, exist_ok=True)
        if not mark.parent.with_name(MARK).exists():
            mark.parent.with_name(MARK).touch()
        mark.with_name(".gitignore").write_text("*\n", encoding="utf-8")
        mark.write_bytes(os.fsencode(home))


def network_file_system(folder: str) -> str | None:
    """The kind of network file system that an existing folder is on, if it is on one."""
    device = os.stat(folder).st_dev
    if os.path.exists(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"):
        return None
    import psutil

    mounts = [each for each in psutil.disk_partitions(all=True) if is_within(folder, each.mountpoint.rstrip(os.sep))]
    kind = max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype if mounts else ""
    return kind if kind.removeprefix("fuse.").startswith(_NETWORK_KINDS) else None


def work_folder_of(run_folder: str) -> str:
    return os.path.dirname(os.path.dirname(run_folder))


def new_draft(run_folder: str) -> str:
    return f"{run_folder}/{DRAFT}{os.urandom(8).hex()}"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)

"""The command line of each container engine. Only bubblewrap's has ever been run; the others follow their manuals."""

import csv
import io
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from msgspec import Struct

from pipec_grammar.diagnostic import listed
from pipec_runtime.environments.recipes import Recipe

# They run the container under a daemon or a monitor, where a signal to their process group does not reach it.
DETACHING_ENGINES = ("docker", "podman")

# An engine's command line has a limit, so past this many inputs their folders are mounted instead.
_MOST_MOUNTS = 1000
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# These would lead a container's programs to the host's software.
_HOST_ONLY = (
    *("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PERL5LIB", "R_LIBS", "R_LIBS_USER", "JAVA_HOME"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "BASH_ENV", "TMPDIR"),
)


class Container(Struct, kw_only=True):
    """Each path is mounted at itself. `variables` are passed on by name, so that no command line shows a value."""

    image: str
    cwd: str
    writable: Sequence[str]
    read_only: Sequence[str]
    variables: Sequence[str] = ()
    has_gpus: bool = False


def engine_for(recipe: Recipe, chosen: str | None) -> str:
    """The chosen engine, or else the first that is installed and suits the image. Raises `ValueError`."""
    what, suited = "an image from a registry", ["apptainer", "podman", "docker"]
    if recipe.is_local:
        is_folder = os.path.isdir(recipe.image)
        what, suited = ("a root folder", ["bwrap", "apptainer"]) if is_folder else ("an image file", ["apptainer"])
    if engine := chosen if chosen in suited else None if chosen else next(filter(shutil.which, suited), None):
        return engine
    if chosen:
        raise ValueError(f"the `container_engine` {chosen} cannot run {what}, which takes {listed(suited, 'or')}")
    raise ValueError(f"{what} takes {listed(suited, 'or')}, and none is on the PATH")


def registry_name(image: str, engine: str) -> str:
    if engine == "apptainer":
        return image if "://" in image else f"docker://{image}"
    return image.removeprefix("docker://")


def engine_words(engine: str, container: Container) -> list[str]:
    """The words before the command."""
    mounts = dict.fromkeys(_outermost(container.read_only), False) | dict.fromkeys(container.writable, True)
    # A folder is mounted before what is inside it.
    mounts = dict(sorted(mounts.items(), key=lambda mount: PurePath(mount[0]).parts))
    if engine in DETACHING_ENGINES:
        return _docker(engine, container, mounts)
    without_host = ["env", *(word for name in _HOST_ONLY for word in ("-u", name))]
    return [*without_host, *(_bwrap if engine == "bwrap" else _apptainer)(container, mounts)]


def _docker(engine: str, container: Container, mounts: dict[str, bool]) -> list[str]:
    words = [engine, "run", "--rm", "--interactive", "--entrypoint=", f"--workdir={container.cwd}", "--env=HOME=/tmp"]
    if engine == "podman" and os.getuid():
        words.append("--userns=keep-id")
    words += [f"--user={os.getuid()}:{os.getgid()}", "--security-opt=label=disable"]
    if container.has_gpus:
        words.append("--gpus=all" if engine == "docker" else "--device=nvidia.com/gpu=all")
    words += [f"--env={name}" for name in container.variables]
    return [*words, *_mount_options(mounts), container.image]


def _apptainer(container: Container, mounts: dict[str, bool]) -> list[str]:
    words = ["apptainer", "exec", "--no-mount=home,cwd,hostfs", f"--pwd={container.cwd}"]
    return [*words, *(["--nv"] if container.has_gpus else []), *_mount_options(mounts), container.image]


def _mount_options(mounts: dict[str, bool]) -> Iterator[str]:
    """All three engines read the value as a line of CSV, which lets a path hold any character."""
    for path, is_writable in mounts.items():
        line = io.StringIO()
        csv.writer(line).writerow(["type=bind", f"src={path}", f"dst={path}", *([] if is_writable else ["ro"])])
        yield "--mount=" + line.getvalue().removesuffix("\r\n")


def _bwrap(container: Container, mounts: dict[str, bool]) -> list[str]:
    if os.path.exists("/etc/resolv.conf"):
        mounts = {"/etc/resolv.conf": False} | mounts
    taken = {"/dev", "/proc", "/tmp", *mounts}
    above = {str(parent) for path in mounts for parent in PurePath(path).parents}
    words = ["bwrap", *_root_entries(container.image, "", taken, above)]
    words += [
        *(["--dev-bind", "/dev"] if container.has_gpus else ["--dev"]),
        "/dev",
        "--proc",
        "/proc",
        "--tmpfs",
        "/tmp",
    ]
    for path, is_writable in mounts.items():
        words += ["--bind" if is_writable else "--ro-bind", path, path]
    variables = ["--setenv", "PATH", _PATH, "--setenv", "HOME", "/tmp"]
    return [*words, "--remount-ro", "/", *variables, "--chdir", container.cwd, "--"]


def _root_entries(root: str, folder: str, taken: set[str], above: set[str]) -> Iterator[str]:
    """A mount point cannot be made in a read-only image, so the folders above one are put together entry by entry."""
    for entry in sorted(os.scandir(root + folder), key=lambda entry: entry.name):
        path = f"{folder}/{entry.name}"
        if path in taken:
            continue
        if path in above:
            if entry.is_dir(follow_symlinks=False):
                yield from _root_entries(root, path, taken, above)
        elif entry.is_symlink():
            yield from ("--symlink", os.readlink(entry), path)
        else:
            yield from ("--ro-bind", entry.path, path)


def _outermost(paths: Iterable[str]) -> list[str]:
    wanted = set(paths)
    while True:
        kept = [path for path in wanted if wanted.isdisjoint(map(str, PurePath(path).parents))]
        if len(kept) <= _MOST_MOUNTS:
            return kept
        deepest = max(path.count("/") for path in kept)
        wanted = {os.path.dirname(path) if path.count("/") == deepest else path for path in kept}

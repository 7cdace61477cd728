"""What an `env` statement stands for on this disk."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from pipec_model.graph.fingerprint import digest
from pipec_model.graph.nodes import StageNode

CONTAINER = "container"
# The folder in a work folder that holds the built ones, unless `env_dir` is set.
ENVIRONMENTS = "envs"

# A line of a requirements file, or of the `pip` list of a conda file, that reads another file.
_INCLUDE = re.compile(
    r"^[ \t]*(?:-[ \t]+)?(?:-[rc]|--requirement|--constraint)[ \t=]*([^\s#][^#\n]*?)[ \t]*(?:#.*)?$", re.M
)


class Recipe(Struct, frozen=True):
    """`source` is what the task wrote, and `folder` where relative paths in it start.

    `files` holds the environment's file and those that it includes. `image` is a name, or a path if `is_local`.
    """

    kind: str
    source: str
    folder: str
    digest: str
    requirements: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    image: str = ""
    is_local: bool = False

    def identity(self, digest_of: Callable[[str], str]) -> str:
        """Its part of a step's key. `digest_of` reads a file or folder."""
        return digest_of(self.image) if self.is_local else self.digest


def recipe_of(node: StageNode, graph_folder: str) -> Recipe:
    """Raises `OSError` for a file that cannot be read."""
    env = node.env
    assert env is not None
    folder = os.path.normpath(os.path.join(graph_folder, os.path.dirname(node.module)))
    if env.image is not None:
        path = os.path.abspath(os.path.join(folder, env.image))
        # A folder that happens to be called `ubuntu` is no image, unless it has a root file system's `bin`.
        is_local = env.names_a_path or os.path.isfile(path) or os.path.lexists(f"{path}/bin")
        if is_local:
            os.stat(path)
        image = path if is_local else env.image
        return Recipe(CONTAINER, env.image, folder, digest(image), image=image, is_local=is_local)
    if env.file is None:
        requirements = tuple(sorted({each.strip() for each in env.requirements}))
        return Recipe(env.kind, " ".join(env.requirements), folder, digest(requirements), requirements)
    texts = _texts(os.path.abspath(os.path.join(folder, env.file)))
    return Recipe(env.kind, env.file, os.path.dirname(next(iter(texts))), digest([*texts.values()]), files=(*texts,))


def unusable(task: str, error: OSError | ValueError) -> str:
    why = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
    return f"the environment of `{task}` cannot be used: {why}"


def _texts(first: str) -> dict[str, str]:
    """By path. A byte order mark and the kind of line end make no difference."""
    texts: dict[str, str] = {}
    pending = [first]
    while pending:
        if (path := pending.pop()) not in texts:
            texts[path] = Path(path).read_text("utf-8-sig", "backslashreplace")
            names = [name.strip("\"'") for name in _INCLUDE.findall(texts[path]) if not re.search(r"://|\$\{", name)]
            pending += [os.path.normpath(os.path.join(os.path.dirname(path), name)) for name in names]
    return texts

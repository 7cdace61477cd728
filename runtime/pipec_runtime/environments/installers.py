"""The command lines that build each kind of environment, and how to read what they installed."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import distributions
from pathlib import Path

from pipec_runtime.environments.containers import registry_name
from pipec_runtime.environments.recipes import Recipe

CONDA_TOOLS = ("micromamba", "mamba", "conda")
IMAGE_FILE = "image.sif"

# Runs a command, and gives what it printed.
Run = Callable[[Sequence[str]], str]


def conda_tool() -> str | None:
    """`conda init` makes its tools shell functions, and says in a variable where the program is."""
    names = (*CONDA_TOOLS, os.environ.get("MAMBA_EXE", ""), os.environ.get("CONDA_EXE", ""))
    return next(filter(None, map(shutil.which, names)), None)


def install(recipe: Recipe, kind: str, folder: str, run: Run) -> dict[str, str]:
    """Make `folder`, and give the version of each package in it. `kind` is that of the `Software`."""
    if kind == "pip":
        return _with_uv(recipe, folder, run)
    if kind == "conda":
        return _with_conda(recipe, folder, run)
    os.mkdir(folder)
    name = registry_name(recipe.image, kind)
    if kind == "apptainer":
        run([kind, "pull", f"{folder}/{IMAGE_FILE}", name])
        return {}
    if not run([kind, "images", "--quiet", name]).strip():
        run([kind, "pull", name])
    return {name: run([kind, "image", "inspect", "--format={{.Id}}", name]).strip()}


def _with_uv(recipe: Recipe, folder: str, run: Run) -> dict[str, str]:
    from uv import find_uv_bin

    uv = [find_uv_bin(), "--color=never", "--no-progress"]
    run([*uv, "venv", "--no-project", f"--python={sys.executable}", folder])
    wanted = ["--requirement", recipe.files[0]] if recipe.files else ["--", *recipe.requirements]
    run([*uv, "pip", "install", f"--python={folder}/bin/python", *wanted])
    return _python_packages(folder)


def _with_conda(recipe: Recipe, folder: str, run: Run) -> dict[str, str]:
    tool, file = conda_tool() or CONDA_TOOLS[0], recipe.files[0]
    # Only `conda env create` reads YAML, and before 23.9 it takes no `--yes` and asks nothing.
    is_yaml = file.endswith((".yml", ".yaml")) and os.path.basename(tool) != "micromamba"
    create = ["env", "CONDA_ALWAYS_YES=true", tool, "env", "create"] if is_yaml else [tool, "create", "--yes"]
    run([*create, "--prefix", folder, "--file", file])
    records = [json.loads(path.read_bytes()) for path in sorted(Path(folder, "conda-meta").glob("*.json"))]
    return _python_packages(folder) | {record["name"]: record["version"] for record in records}


def _python_packages(folder: str) -> dict[str, str]:
    sites = [str(path) for path in Path(folder).glob("lib/python*/site-packages")]
    return dict(sorted((each.name.lower(), each.version) for each in distributions(path=sites)))

"""The tools that pipec is compared with, each in an environment of its own."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

ENVIRONMENTS = Path(__file__).with_name(".peers")


def install(package: str, version: str) -> Path:
    """Installs a package unless it is there already, and gives the folder of its commands."""
    home = ENVIRONMENTS / f"{package}-{version}"
    finished = home / "installed"
    if not finished.exists():
        print(f"Installing {package} {version} in {home}", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        pip = [str(home / "bin" / "python"), "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", f"{package}=={version}"], check=True)
        finished.touch()
    return home / "bin"


def install_from_conda_forge(package: str, version: str) -> Path:
    """The same, for a program that PyPI lacks. It needs micromamba."""
    home = ENVIRONMENTS / f"{package}-{version}"
    finished = home / "installed"
    if not finished.exists():
        if not shutil.which("micromamba"):
            raise SystemExit(f"installing {package} needs micromamba, which is not on the PATH")
        print(f"Installing {package} {version} in {home}", file=sys.stderr)
        create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", str(home)]
        subprocess.run([*create, f"{package}={version}"], check=True, stdout=sys.stderr)
        finished.touch()
    return home / "bin"

"""The tools that pipec is compared with, each in an environment of its own."""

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
        pip = [home / "bin" / "python", "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", f"{package}=={version}"], check=True)
        finished.touch()
    return home / "bin"

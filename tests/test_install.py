"""An installed pipec works with no help from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from driving import ROOT

PACKAGES = ["pipec", "pipec_grammar", "pipec_model", "pipec_compiler", "pipec_runtime"]
OFFLINE = ["--quiet", "--disable-pip-version-check", "--no-index", "--no-deps", "--no-build-isolation"]


def test_the_wheel_runs_a_sample(project):
    output(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", "dist", ROOT)
    [wheel] = (project / "dist").glob("*.whl")

    assert installed_revenue(project, wheel) == 508.45


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"), reason="needs git and a git checkout")
def test_an_install_from_git_runs_a_sample(project):
    assert installed_revenue(project, f"git+{ROOT.as_uri()}") == 508.45


def installed_revenue(project, requirement):
    """Installs pipec in a fresh environment, and runs the sales report there."""
    home = project / "environment"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    # This lends the dependencies and pip. It does not lend the editable install, which needs its own .pth file read.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    output(python, "-m", "pip", "install", *OFFLINE, "--no-compile", "--ignore-installed", requirement)

    origins = output(python, "-c", f"for name in {PACKAGES}: print(__import__(name).__file__)")
    assert origins.splitlines() == [str(site / name / "__init__.py") for name in PACKAGES]
    assert (site / "pipec_model" / "graph" / "graph.schema.json").is_file()

    shutil.copytree(ROOT / "samples" / "sales", project / "sales")
    result = output(home / "bin" / "pipec", "run", "sales/report.pipe", "-i", "sales=sales/sales.csv")
    return json.loads(result)["totals"]["revenue"]


def output(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout

"""The editors' programs, for the tests that need them."""

import os
import re
import shutil
import subprocess

import pytest

from driving import ROOT

VSCODE = ROOT / "editors" / "vscode"


def need_node():
    _need(shutil.which("node") and shutil.which("npm"), "needs node and npm")
    _need((VSCODE / "node_modules").is_dir(), "needs `npm ci` in editors/vscode")


def need_neovim():
    _need(shutil.which("nvim"), "needs nvim")
    version = re.search(r"v(\d+)\.(\d+)", output("nvim", "--version"))
    _need((int(version[1]), int(version[2])) >= (0, 8), "needs Neovim 0.8 or newer")


def neovim(folder, script):
    """Runs Lua in a Neovim that has only our plug-in, and gives what it writes to standard output."""
    (folder / "script.lua").write_text(script, encoding="utf-8")
    homes = {f"XDG_{kind}_HOME": str(folder / ".nvim") for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    environment = os.environ | homes | {"PLUGIN": str(ROOT / "editors" / "neovim")}
    install = "lua vim.opt.runtimepath:prepend(vim.env.PLUGIN)"
    run = "lua local ok, why = pcall(dofile, 'script.lua'); io.stderr:write(why or ''); vim.cmd(ok and 'qa!' or 'cq')"
    return output("nvim", "--clean", "--headless", "-n", "--cmd", install, "-c", run, cwd=folder, env=environment)


def output(*command, input="", **options):
    done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", timeout=180, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("PIPEC_REQUIRE_EDITORS") else pytest.skip)(reason)

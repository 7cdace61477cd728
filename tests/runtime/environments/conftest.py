"""Packages that are made on the spot, so that the real tools install them with no network."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from tools import require, require_programs


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """Two versions of `greeting`."""
    folder = tmp_path_factory.mktemp("wheels")
    for version in ("1.0", "2.0"):
        with zipfile.ZipFile(folder / f"greeting-{version}-py3-none-any.whl", "w") as wheel:
            info = f"greeting-{version}.dist-info"
            wheel.writestr("greeting.py", f"VERSION = {version!r}\ndef greet(name): return f'hello {{name}}'\n")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: greeting\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    return folder


@pytest.fixture
def index(wheels, tmp_path_factory, monkeypatch):
    """uv finds only those wheels."""
    config = wheels / "uv.toml"
    config.write_text(f"no-index = true\nfind-links = [{json.dumps(str(wheels))}]\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(config))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv"))


@pytest.fixture
def channel(tmp_path_factory, monkeypatch):
    """A conda channel whose package `tool` has a program and an activation script."""
    require_programs("micromamba")
    folder = tmp_path_factory.mktemp("channel")
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(folder / "root"))
    monkeypatch.setenv("MAMBA_NO_RC", "true")
    monkeypatch.setenv("HOME", str(folder))
    files = {
        "bin/tool": '#!/bin/sh\necho "tool $TOOL_MODE"\n',
        "etc/conda/activate.d/tool.sh": 'echo activating "$UNSET"; export TOOL_MODE=active\n',
    }
    record = {"name": "tool", "version": "3.1", "build": "0", "build_number": 0, "depends": [], "noarch": "generic"}
    archive = folder / "noarch" / "tool-3.1-0.tar.bz2"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:bz2") as package:
        for name, text in (files | {"info/index.json": json.dumps(record), "info/files": "\n".join(files)}).items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            package.addfile(member, io.BytesIO(text.encode()))
    record |= {"subdir": "noarch", "size": archive.stat().st_size}
    record["sha256"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    (folder / "noarch" / "repodata.json").write_text(json.dumps({"packages": {archive.name: record}}))
    return folder.as_uri()


@pytest.fixture
def root(project):
    """A root folder with bash and a few tools."""
    require_programs("bwrap", "bash-static", "busybox")
    is_dynamic = subprocess.run(["ldd", shutil.which("busybox")], capture_output=True).returncode == 0
    require(["a static busybox"] if is_dynamic else [])
    folder = project / "image"
    (folder / "usr/bin").mkdir(parents=True)
    (folder / "bin").symlink_to("usr/bin")
    for program, name in (("bash-static", "bash"), ("busybox", "busybox")):
        shutil.copy(shutil.which(program), folder / "usr/bin" / name)
    for name in ("cat", "id", "sleep", "env"):
        (folder / "usr/bin" / name).symlink_to("busybox")
    project.write("image/etc/release", "tiny")
    return folder

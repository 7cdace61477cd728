"""An archive's manifest, set beside the packages that are installed here."""

from importlib import metadata
from typing import Literal

from msgspec import Struct

from pipec.archive.manifest import File, Manifest, Package, Variable


class Requirement(Struct):
    name: str
    version: str
    installed: str | None
    status: Literal["same", "different", "missing"]


class Summary(Struct):
    entry: str
    pipelines: list[str]
    files: list[File]
    packages: list[Requirement]
    unresolved: list[str]
    state: list[Variable]


def summary_of(manifest: Manifest) -> Summary:
    packages = [_requirement(package) for package in manifest.packages]
    return Summary(manifest.entry, manifest.pipelines, manifest.files, packages, manifest.unresolved, manifest.state)


def _requirement(package: Package) -> Requirement:
    """Only the package's metadata is read."""
    try:
        installed = metadata.version(package.name)
    except metadata.PackageNotFoundError:
        return Requirement(package.name, package.version, None, "missing")
    return Requirement(
        package.name, package.version, installed, "same" if installed == package.version else "different"
    )

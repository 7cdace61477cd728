"""What an archive says of itself, and the rules that hold both when it is written and when it is read."""

from collections import Counter
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from pipec.filesystem import invalid
from pipec_model.errors import PipecError
from pipec_model.values.data import check_containers

MANIFEST = "pipec-manifest.json"
FORMAT = "pipec.archive/1"
# Where an import writes before it moves the files into place.
STAGING = ".pipec-import"
RESERVED = (".git", ".pipec", STAGING)

MAX_FILES = 100_000
MAX_BYTES = 4 << 30
MAX_MANIFEST_BYTES = 64 << 20
MAX_PATH_BYTES = 1024
CHUNK_BYTES = 1 << 20


class File(Struct):
    path: str
    size: Annotated[int, Meta(ge=0)]
    sha256: str
    executable: bool


class Package(Struct):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][\w.-]*\Z", max_length=200)]
    version: str


class Variable(Struct):
    file: str
    name: str
    value: Any


class Manifest(Struct):
    """`entry` is the file that was exported. `unresolved` names the imports that no installed package provided."""

    format: str
    entry: str
    pipelines: list[str]
    files: list[File]
    packages: list[Package]
    unresolved: list[str]
    state: list[Variable]


def encode_manifest(manifest: Manifest) -> bytes:
    data = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    # Whatever is written can then be read.
    decode_manifest(data)
    return data


def decode_manifest(data: bytes) -> Manifest:
    if len(data) > MAX_MANIFEST_BYTES:
        raise invalid(f"the manifest, with any state, is over the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
    try:
        check_containers(data.decode())
        if (found := msgspec.json.decode(data, type=_Versioned).format) != FORMAT:
            raise refused(found, f"is the archive's format, but this pipec reads {FORMAT!r}. Try a newer pipec")
        manifest = msgspec.json.decode(data, type=Manifest)
    except (ValueError, RecursionError) as error:
        raise invalid(f"cannot read the manifest: {error}") from None
    paths = [file.path for file in manifest.files]
    check_contents(paths, sum(file.size for file in manifest.files))
    if manifest.entry not in paths:
        raise refused(manifest.entry, "is the entry, but the manifest does not list it")
    for variable in manifest.state:
        check_path(variable.file)
    check_once([f"{variable.file}:{variable.name}" for variable in manifest.state])
    return manifest


def check_contents(paths: list[str], size: int) -> None:
    if len(paths) > MAX_FILES:
        raise invalid(f"{len(paths):,} files are over an archive's limit of {MAX_FILES:,}")
    if size > MAX_BYTES:
        raise invalid(f"{size:,} bytes of files are over an archive's limit of {MAX_BYTES >> 30} GiB")
    for path in paths:
        check_path(path)
    check_once([MANIFEST, *paths])
    taken = {MANIFEST, *paths}
    for path in paths:
        while path := path.rpartition("/")[0]:
            if path in taken:
                raise refused(path, "is both a file and a folder")


def check_once(names: list[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise refused(name, "is in the archive twice")


def check_path(path: str) -> None:
    parts = path.split("/")
    if PurePosixPath(path).is_absolute() or PureWindowsPath(path).is_absolute() or ".." in parts:
        raise refused(path, "leads out of the archive's folder")
    if (
        "" in parts
        or "." in parts
        or any(each in "\\\x7f" or each < " " or "\ud800" <= each <= "\udfff" for each in path)
    ):
        raise refused(
            path, "is not a plain UTF-8 path: no backslash, control character, `.` or empty part may be in it"
        )
    if len(path.encode()) > MAX_PATH_BYTES:
        raise refused(path, f"is longer than {MAX_PATH_BYTES:,} bytes")
    if any(part.casefold() in RESERVED for part in parts):
        raise refused(path, "leads into a run store or `.git`")


def refused(name: object, fault: str) -> PipecError:
    """Anyone may have chosen the name, so it is cut short and escaped."""
    return invalid(f"{str(name)[:300]!r} {fault}")


class _Versioned(Struct):
    format: str

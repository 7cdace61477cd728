"""Reading an archive that anyone may have made. Nothing in it is compiled, imported or run."""

import hashlib
import io
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pipec.archive.manifest import (
    CHUNK_BYTES,
    MANIFEST,
    MAX_FILES,
    MAX_MANIFEST_BYTES,
    File,
    Manifest,
    check_once,
    check_path,
    decode_manifest,
    refused,
)
from pipec.filesystem import invalid, refusing

_MEMBER_SIGNATURE = b"PK\1\2"


class Archive:
    """An open archive whose members all match its manifest."""

    def __init__(self, path: Path, members: ZipFile) -> None:
        self._path = path
        self._members = members
        self.manifest = self._read_manifest()
        for file in self.manifest.files:
            for _ in self.chunks(file):
                pass

    def chunks(self, file: File) -> Iterator[bytes]:
        """A file's bytes, counted and hashed as they come, since a zip's own sizes may lie."""
        digest, size = hashlib.sha256(), 0
        with _reading(self._path), self._members.open(file.path) as member:
            while (chunk := member.read(CHUNK_BYTES)) and (size := size + len(chunk)) <= file.size:
                digest.update(chunk)
                yield chunk
        if (size, digest.hexdigest()) != (file.size, file.sha256):
            raise refused(file.path, "was changed: it does not have the hash and size in the manifest")

    def _read_manifest(self) -> Manifest:
        # Other programs list the folders too.
        files = [member for member in self._members.infolist() if not member.orig_filename.endswith("/")]
        members = {member.orig_filename: member for member in files}
        if MANIFEST not in members:
            raise invalid(f"{self._path} is not a pipec archive: it has no {MANIFEST}")
        _check_member(members[MANIFEST])
        with _reading(self._path), self._members.open(members[MANIFEST]) as text:
            data = text.read(MAX_MANIFEST_BYTES + 1)
        manifest = decode_manifest(data)
        check_once([member.orig_filename for member in files])
        listed = {MANIFEST, *(file.path for file in manifest.files)}
        for name, member in members.items():
            _check_member(member)
            if name not in listed:
                raise refused(name, "is in the archive, but not in its manifest")
        if missing := listed - members.keys():
            raise refused(min(missing), "is in the manifest, but missing from the archive")
        return manifest


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    with refusing(f"read {path}"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise invalid(f"{path} is not a regular file")
        file = _BoundedReader(io.FileIO(path))
    with file:
        with _reading(path):
            members = ZipFile(file)
        with members:
            yield Archive(path, members)


class _BoundedReader(io.BufferedReader):
    """`ZipFile` reads and parses its whole list of members in one go, however long the zip says that is."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_MANIFEST_BYTES + 1:
            raise invalid(f"the zip's list of members is over the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
        data = super().read(size)
        # There is room for a folder beside each file.
        if len(data) > CHUNK_BYTES and data.count(_MEMBER_SIGNATURE) > 2 * MAX_FILES:
            raise invalid(f"the zip's members are over an archive's limit of {MAX_FILES:,} files")
        return data


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with refusing(f"read {path}"):
            yield
    except (BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError) as error:
        raise invalid(f"{path} is damaged, or not a zip file: {str(error) or 'it ends too soon'}") from None


def _check_member(member: ZipInfo) -> None:
    name = member.orig_filename
    check_path(name)
    if member.filename != name:
        raise refused(name, "has a second name in the zip")
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
        raise refused(name, "is a symbolic link, or otherwise not a regular file")
    if member.flag_bits & 1:
        raise refused(name, "is encrypted")
    # Only for these two does `zipfile` bound what a single read expands to.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise refused(name, "is compressed by a method other than deflate")

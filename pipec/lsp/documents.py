"""The files as the editor has them: open buffers over the disk, and one workspace that follows both."""

import errno
import os
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes, urlsplit

from msgspec import Struct

from pipec.filesystem import SOURCE_SUFFIX, read_bounded, stamp_of
from pipec_compiler.check.paths import identity
from pipec_compiler.ide.drafts import DraftWorkspace


class Buffer(Struct):
    """`is_source` tells a `.pipe` file from a script, a template or a module."""

    uri: str
    path: Path
    text: str
    version: int
    is_source: bool


class Documents:
    """A buffer that is no file yet is taken to lie in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.workspace = DraftWorkspace(self._load)
        self._buffers: dict[Path, Buffer] = {}
        self._stamps: dict[Path, object] = {}
        self._read: set[Path] = set()

    @property
    def sources(self) -> list[Buffer]:
        return [buffer for buffer in self._buffers.values() if buffer.is_source]

    def path(self, uri: str) -> Path:
        """The inverse of `Path.as_uri`. pygls's own spoils `localhost`, and names that are not UTF-8."""
        parts = urlsplit(uri)
        if parts.scheme == "file" and parts.netloc in ("", "localhost"):
            return Path(os.fsdecode(unquote_to_bytes(parts.path)))
        return self.folder / quote(uri, safe=":")

    def buffer(self, path: Path) -> Buffer | None:
        return self._buffers.get(identity(path))

    def uri(self, path: Path) -> str:
        """An open file goes by the editor's own spelling of its address."""
        buffer = self.buffer(path)
        return buffer.uri if buffer else path.absolute().as_uri()

    def open(self, uri: str, language: str, text: str, version: int) -> None:
        path = self.path(uri)
        is_source = path.suffix == SOURCE_SUFFIX or language == "pipe"
        self._buffers[identity(path)] = Buffer(uri, path, text, version, is_source)
        self._edited(self._buffers[identity(path)])

    def change(self, uri: str, text: str, version: int) -> None:
        if buffer := self.buffer(self.path(uri)):
            buffer.text, buffer.version = text, version
            self._edited(buffer)

    def close(self, uri: str) -> None:
        if buffer := self._buffers.pop(identity(self.path(uri)), None):
            self._edited(buffer)

    def follow_disk(self) -> bool:
        """Forget the files that have changed, come or gone since they were read, and say whether there were any."""
        changed = [path for path, stamp in self._stamps.items() if stamp_of(path) != stamp]
        for path in changed:
            del self._stamps[path]
            self.workspace.invalidate(path)
        return bool(changed)

    def _edited(self, buffer: Buffer) -> None:
        """Editors send every file with unsaved edits, and typing in one that no source names costs no check."""
        if buffer.is_source or identity(buffer.path) in self._read:
            self.workspace.invalidate(buffer.path)

    def _load(self, path: Path) -> bytes:
        self._read.add(identity(path))
        if buffer := self.buffer(path):
            return buffer.text.encode(errors="surrogatepass")
        self._stamps.setdefault(path, stamp_of(path))
        if path.exists() and not path.is_file():
            # A half-typed path may name a pipe or a device, and reading it would stop the server.
            raise OSError(errno.EINVAL, "it is not a regular file")
        with path.open("rb") as file:
            return read_bounded(file)

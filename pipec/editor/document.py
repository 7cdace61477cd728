"""The file that is being edited: what it holds now, and what was done to it. Nothing else here writes a file."""

import hashlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pipec.filesystem import Loader, files_under, invalid, refusing, stamp_of, write_file
from pipec_compiler.edit.operations import Operation, Rename, perform
from pipec_compiler.workspace import Workspace
from pipec_grammar.diagnostic import Edit
from pipec_grammar.edits.text import edited_file
from pipec_model.errors import PipecError

MOST_UNDO_STEPS = 500


class Document:
    """`workspace` has the file as it is, and `last_good` as it last was without a syntax error.

    `revision` counts the changes to the file and to all that it reads. One thread at a time may use a document.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.revision = path, 0
        self.last_good: Workspace | None = None
        # Why the file cannot be read now.
        self.trouble: str | None = None
        self._undone: list[bytes] = []
        self._done: deque[bytes] = deque(maxlen=MOST_UNDO_STEPS)
        data = self._read()
        self._hold(data, self._workspace_of(data))

    @property
    def version(self) -> str:
        """Names the file's bytes. An action says which it was meant for."""
        return hashlib.sha256(self.data).hexdigest()[:16]

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def refresh(self) -> None:
        """Take in what others have changed. Undoing past their change would lose it, so the history ends there."""
        try:
            data, trouble = self._read(), None
        except PipecError as refusal:
            data, trouble = self.data, refusal.message
        if data != self.data:
            self._done.clear()
            self._undone.clear()
        if (data, trouble) != (self.data, self.trouble) or any(stamp_of(x) != y for x, y in self._stamps.items()):
            self.trouble = trouble
            self._hold(data, self._workspace_of(data))

    def perform(self, version: str, pipeline: str, operation: Operation) -> list[Edit]:
        """Raises `Refused` for the operation, and `PipecError` for the file."""
        self.expect(version)
        importers = self._neighbours() if isinstance(operation, Rename) else ()
        performed = perform(self.workspace, self.path, pipeline, operation, importers)
        self._apply(performed.edits, performed.workspace)
        return performed.edits

    def apply(self, version: str, edits: Sequence[Edit]) -> None:
        self.expect(version)
        self._apply(edits)

    def _apply(self, edits: Sequence[Edit], checked: Workspace | None = None) -> None:
        before, after = self.data, edited_file(self.data, edits)
        if after != before:
            self._write(after, checked)
            self._done.append(before)
            self._undone.clear()

    def undo(self, version: str) -> None:
        self._step(version, self._done, self._undone, "undo")

    def redo(self, version: str) -> None:
        self._step(version, self._undone, self._done, "redo")

    def _step(
        self, version: str, taken: deque[bytes] | list[bytes], given: deque[bytes] | list[bytes], verb: str
    ) -> None:
        self.expect(version)
        if not taken:
            raise invalid(f"there is nothing to {verb}")
        before = self.data
        self._write(taken[-1])
        taken.pop()
        given.append(before)

    def expect(self, version: str) -> None:
        self.refresh()
        if self.trouble:
            raise invalid(self.trouble)
        if version != self.version:
            raise self._changed()

    def _changed(self) -> PipecError:
        message = f"{self.path.name} has just been changed elsewhere, so this was not done; look again, and repeat it"
        return PipecError("file_changed", message)

    def _write(self, data: bytes, checked: Workspace | None = None) -> None:
        """`checked` has the new text already, which saves a second check."""

        def unless_changed() -> None:
            if self._read() != self.data:
                raise self._changed()

        write_file(self.path, data, last_check=unless_changed)
        self._hold(data, checked or self._workspace_of(data))

    def _read(self) -> bytes:
        with refusing(f"read {self.path}"):
            return Loader()(self.path)

    def _workspace_of(self, data: bytes) -> Workspace:
        """From now on, the files that it reads are the ones to watch."""
        contents, stamps = Loader({self.path: data}), dict[Path, object]()

        def load(path: Path) -> bytes:
            if path != self.path:
                stamps.setdefault(path, stamp_of(path))
            return contents(path)

        self._stamps = stamps
        # On a canvas, a missing wire is work in progress rather than a slip, and each edit must show at once.
        return Workspace(load, guesses=False)

    def _hold(self, data: bytes, workspace: Workspace) -> None:
        self.data, self.workspace = data, workspace
        module = self.workspace.module(self.path)
        if module.readable and not module.tree.diagnostics:
            self.last_good = self.workspace
        self.revision += 1

    def _neighbours(self) -> list[Path]:
        """The sources that may import this one: those of the current folder if it holds the file, else of its own."""
        folder = Path() if self.path.absolute().is_relative_to(Path.cwd()) else self.path.parent
        with suppress(OSError):
            return files_under(folder)
        return sorted(self.path.parent.glob("*.pipe"))

"""The files and folders that a value from a server's client may name: uploads, and what is served and not hidden."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipec_model.errors import PipecError
from pipec_model.values.conform import Mismatch, with_paths
from pipec_model.values.data import quoted
from pipec_model.values.types import Type
from pipec_runtime.files.work import MARK, UPLOADS


class Confinement:
    def __init__(self, folders: Iterable[Path | str], store_home: Path) -> None:
        self._folders = [_real(folder) for folder in folders]
        self._store = _real(store_home)

    def check(self, value: Any, type: Type, what: str) -> None:
        """Refuse a `File` or `Dir` that is out of reach. A value of the wrong type is left for its taker to refuse."""

        def check_path(written: str) -> None:
            if fault := self._fault(written):
                raise PipecError("input_invalid", f"{what}: {quoted(written, 500)} {fault}")

        with suppress(Mismatch):
            with_paths(value, type, check_path)

    def _fault(self, written: str) -> str | None:
        # With no `..`, the path that is checked is the one that a step gets. The refusal hides whether it exists.
        if "\0" in written or os.pardir in Path(written).parts or not self._allows(_real(written)):
            return "is out of reach. Name an upload, or a path in a served folder that has no `..` and is not hidden"
        pending = [_real(written)]
        seen = set(pending)
        while pending:
            path = pending.pop()
            try:
                inside = list(path.iterdir()) if os.path.isdir(path) else []
            except OSError as error:
                return f"cannot be searched at {quoted(path.name)}: {error.strerror}"
            for entry in inside:
                target = _real(entry) if os.path.islink(entry) else entry
                if not self._allows(target):
                    return f"holds {quoted(entry.name)}, which is out of reach"
                if target not in seen:
                    seen.add(target)
                    pending.append(target)
        return None

    def _allows(self, path: Path) -> bool:
        if path.is_relative_to(self._store):
            return self._store / UPLOADS in path.parents
        # A `work_dir` is known by its mark, since the setting may have changed, or be another project's.
        work = next((folder for folder in (path, *path.parents) if os.path.exists(folder / MARK)), None)
        if work is not None and not any(folder.is_relative_to(work) for folder in self._folders):
            with suppress(OSError):
                return work / UPLOADS in path.parents and (work / MARK).read_bytes() == bytes(self._store)
            return False
        return any(
            path.is_relative_to(folder) and not any(part.startswith(".") for part in path.relative_to(folder).parts)
            for folder in self._folders
        )


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))

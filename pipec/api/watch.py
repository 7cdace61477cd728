"""What a check or a build has read, and waiting for any of that to change.

Files are polled: that also works on network and container mounts, and for files that do not exist yet.
"""

import importlib
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pipec.api.compile import find_files
from pipec.filesystem import Loader, stamp_of
from pipec_compiler.check.python import MODULE_MISSING
from pipec_grammar.diagnostic import Diagnostic
from pipec_model.errors import PipecError
from pipec_model.graph.python_code import locate_module

POLL_SECONDS = 0.2
# In a large tree the pause grows, so that looking takes about a tenth of the time at most.
PAUSE_PER_LOOK = 10


class RecordingLoader(Loader):
    """`stamps` holds each path that was asked for, with its state just before: None if it was not there."""

    def __init__(self, unsaved: Mapping[Path, bytes] | None = None) -> None:
        super().__init__(unsaved)
        self.stamps: dict[Path, object] = {}
        self._missing_modules: set[tuple[str, Path]] = set()

    def __call__(self, path: Path) -> bytes:
        self.record(path)
        return super().__call__(path)

    def record(self, path: Path) -> None:
        if path not in self.stamps:
            self.stamps[path] = stamp_of(path)

    def record_missing_modules(self, diagnostics: Iterable[Diagnostic]) -> None:
        """A Python module that was not found was never asked for by its path."""
        self._missing_modules |= {
            (found.span.text, Path(found.span.source.name).parent)
            for found in diagnostics
            if found.code == MODULE_MISSING
        }

    def is_out_of_date(self) -> bool:
        if self._missing_modules:
            importlib.invalidate_caches()
        has_changed = any(stamp_of(path) != stamp for path, stamp in self.stamps.items())
        return has_changed or any(locate_module(name, folder) for name, folder in self._missing_modules)


class Watch:
    """Make one before checking `paths`, and check them through its `load`."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.load = RecordingLoader()
        self._paths = paths
        self._files = self._find()
        # A refusal can end the check before it has asked for them all.
        for file in self._files or ():
            self.load.record(file)

    def wait(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Return once the check that gave these diagnostics is out of date."""
        self.load.record_missing_modules(diagnostics)
        pause = POLL_SECONDS
        while True:
            time.sleep(pause)
            began = time.monotonic()
            if self.load.is_out_of_date() or self._find() != self._files:
                return
            pause = max(POLL_SECONDS, PAUSE_PER_LOOK * (time.monotonic() - began))

    def _find(self) -> list[Path] | None:
        try:
            return find_files(self._paths)
        except PipecError:
            return None

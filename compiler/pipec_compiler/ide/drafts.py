"""A workspace for an editor: it also shows the files that sources name, and an edit can be tried in it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pipec_compiler.check.paths import identity
from pipec_compiler.workspace import Workspace
from pipec_grammar.parser.parse import ParseError, decode
from pipec_grammar.source import Source


class DraftWorkspace(Workspace):
    def __init__(self, load: Callable[[Path], bytes]) -> None:
        self._drafts: dict[Path, bytes] = {}
        super().__init__(lambda path: self._drafts.get(identity(path)) or load(path))

    def source(self, path: Path) -> Source | None:
        """The text of a file of any kind, if it can be read."""
        try:
            return decode(str(path), self.load(path))
        except (OSError, ValueError, ParseError):
            return None

    @contextmanager
    def supposing(self, texts: Mapping[Path, str]) -> Iterator[None]:
        """Within the block, these files hold these texts. Entering and leaving it each count as an edit."""
        self._drafts = {identity(path): text.encode() for path, text in texts.items()}
        for path in texts:
            self.invalidate(path)
        try:
            yield
        finally:
            self._drafts = {}
            for path in texts:
                self.invalidate(path)

"""The folder that pipec works in, with its settings and its store."""

import os
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from pipec import settings
from pipec_runtime.options import Options
from pipec_runtime.store import Store


class Project(Struct, frozen=True):
    """`root` is where runs start and settings are looked for. `home` is the store's folder.

    A command, a public function or a server makes one, and passes it on. Threads may share it.
    """

    root: Path
    home: Path

    @classmethod
    def at(cls, folder: Path = Path()) -> Self:
        root = folder.absolute()
        return cls(root, root / (os.environ.get("PIPEC_HOME") or ".pipec"))

    def store(self) -> Store:
        """A connection of the caller's own, to use in a `with` block."""
        return Store(self.home)

    def options(self, **given: Any) -> Options:
        """Flags or keywords, over the environment, over the files. Those are read anew, so a server follows edits."""
        return Options(
            **settings.from_files(self.root) | settings.from_environment(self.root) | self.overrides(**given)
        )

    def overrides(self, **given: Any) -> dict[str, Any]:
        """The fields of `Options` that replace those which a stored run started with."""
        return settings.from_flags(given, self.root)

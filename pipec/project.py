"""The folder that pipec works in, with its settings and its store."""

import os
from pathlib import Path
from typing import Any, Self

from msgspec import Struct, convert

from pipec import settings
from pipec_runtime.options import Options
from pipec_runtime.store import Store


class Project(Struct, frozen=True):
    """`root` is where runs start and settings are looked for. `home` is the store's folder.

    A command, a public function or a server makes one, and passes it on. Threads may share it.
    """

    root: Path
    home: Path
    profile: str | None = None
    # By a flag or keyword, and not by the environment.
    is_profile_named: bool = False

    @classmethod
    def at(cls, folder: Path = Path(), profile: str | None = None) -> Self:
        root = folder.absolute()
        home = root / (os.environ.get("PIPEC_HOME") or ".pipec")
        return cls(root, home, profile or os.environ.get(settings.PROFILE_VARIABLE) or None, bool(profile))

    def store(self) -> Store:
        """A connection of the caller's own, to use in a `with` block."""
        return Store(self.home, lambda: self.options().work_dir)

    def options(self, **given: Any) -> Options:
        """Flags or keywords, over the environment, over the files. Those are read anew, so a server follows edits."""
        fields = settings.from_files(self.root, self.profile)[0] | settings.from_environment(self.root)
        return convert(fields | settings.from_flags(given, self.root), Options)

    def overrides(self, **given: Any) -> dict[str, Any]:
        """The fields of `Options` that replace a stored run's own: those of flags, and of a profile that was named.

        The counts are the store's rather than a run's, so they are always those of today.
        """
        options, names = self.options(**given), set(settings.from_flags(given, self.root))
        if options.resources:
            names.add("resources")
        if self.is_profile_named:
            names |= settings.from_files(self.root, self.profile)[1]
        return {name: getattr(options, name) for name in names}

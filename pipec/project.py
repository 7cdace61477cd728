"""The folder that pipec works in, with its settings and its store."""

import os
from pathlib import Path
from typing import Any, Self

from msgspec import Struct, convert
from msgspec.structs import replace

from pipec import settings
from pipec_model.errors import PipecError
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
        return convert(fields | settings.from_flags(given, self.root) | {"profile": self.profile}, Options)

    def overrides(self, **given: Any) -> dict[str, Any]:
        """The fields of `Options` that replace a stored run's own: those of flags, and of a profile that was named."""
        options, names = self.options(**given), set(settings.from_flags(given, self.root))
        if self.is_profile_named:
            names |= settings.from_files(self.root, self.profile)[1] | {"profile"}
        return {name: getattr(options, name) for name in names}

    def refreshed(self, stored: Options) -> Options:
        """A stored run's options, with today's values for those that a person mends to get it through.

        These are the shared counts, and how to deal with a batch system. None of them changes a result.
        """
        try:
            today = replace(self, profile=stored.profile).options()
        except PipecError:
            # Its profile is gone, and the run can go on without it.
            return stored
        placements = dict(stored.placements)
        for name, old in stored.placements.items():
            if (new := today.placements.get(name)) and new.backend == old.backend:
                placements[name] = replace(new, prefix=old.prefix)
        resources = today.resources or stored.resources
        return replace(stored, resources=resources, placements=placements, file_latency=today.file_latency)

"""The versions that a run's environments had, kept in its folder."""

from contextlib import suppress
from pathlib import Path

import msgspec

from pipec_runtime.records.run import Installed

_FILE = "environments.json"


def versions_of(run_files: str) -> list[Installed]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(Path(run_files, _FILE).read_bytes(), type=list[Installed])
    return []


def record_versions(run_files: str, installed: Installed) -> None:
    if installed not in (recorded := versions_of(run_files)):
        draft = Path(run_files, f"draft-{_FILE}")
        draft.write_bytes(msgspec.json.encode([*recorded, installed]))
        draft.replace(Path(run_files, _FILE))

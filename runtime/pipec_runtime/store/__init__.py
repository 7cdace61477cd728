"""The run store: one SQLite file, and a folder for each run's logs and files."""

from pipec_runtime.store.database import Store

__all__ = ["Store"]

"""The run store: one SQLite file, and a folder for each run's logs and files.

`Store` opens the database, upgrades it by the scripts in `formats/`, and gives transactions. Each other module owns a
few tables. A step's row goes through `steps`, where `large_values` sets its big values apart and `codec` encodes it.
"""

from pipec_runtime.store.database import Store

__all__ = ["Store"]

"""Who acts, for the record."""

import getpass
import os

# Set in a run's own process, so that a `pipec` command in one of its steps is known to act for it.
RUN_VARIABLE = "_PIPEC_RUN"


def enclosing_run() -> str | None:
    return os.environ.get(RUN_VARIABLE)


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"

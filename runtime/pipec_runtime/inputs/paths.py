"""The paths that people write in inputs and sheets."""

import os
import re

from pipec_model.errors import PipecError
from pipec_model.values.conform import Mismatch
from pipec_model.values.types import FILE
from pipec_runtime.files.confinement import Confinement

# Each process has its own of these, so a step would find another file there.
DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/[0-9]+")


def located(written: str, folder: str, confinement: Confinement | None) -> str:
    """The path that starts at `folder`, or with `~` at the home folder. Raises `Mismatch` if it is out of reach.

    A server's client has no home folder here, and is not told whether a path exists before it is found in reach.
    """
    path = os.path.join(folder, written)
    if confinement is not None:
        try:
            confinement.check(path, FILE, "the path")
        except PipecError as refusal:
            raise Mismatch(refusal.message) from None
    elif written.startswith("~") and "\0" not in written and not os.path.lexists(path):
        return os.path.join(folder, os.path.expanduser(written))
    return path

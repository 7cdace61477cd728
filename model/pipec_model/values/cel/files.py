"""What the functions of a `File` or `Dir` do. Only `bytes` looks at the disk."""

import os
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Protocol
from weakref import WeakValueDictionary

from pipec_model.observations import unrepeatable
from pipec_model.values.data import quoted
from pipec_model.values.types import DIR, INT, TEXT, Type
from pipec_model.values.work import NEW_VALUE_STEPS, ExpressionError, spend, spend_on_copy


class Sized(Protocol):
    @property
    def size(self) -> int: ...


# By path: the `temp` files that a run of this process has deleted, for as long as it remembers them.
ABSENT: WeakValueDictionary[str, Sized] = WeakValueDictionary()


def name(path: str) -> str:
    spend_on_copy(path)
    return PurePosixPath(path).name


def stem(path: str) -> str:
    """The name up to its first dot, so that `reads.fastq.gz` gives `reads`. A dot at the very start is kept."""
    whole = name(path)
    return whole[:1] + whole[1:].partition(".")[0]


def parent(path: str) -> str:
    spend_on_copy(path)
    return str(PurePosixPath(path).parent)


def size(path: str) -> int:
    """Of a folder, the total of the files at any depth. A link inside it counts as itself, as `du` has it."""
    spend(10 * NEW_VALUE_STEPS)
    unrepeatable()
    if absent := ABSENT.get(path):
        return absent.size
    try:
        if not os.path.isdir(path):
            return os.path.getsize(path)
        total, folders = 0, [path]
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    spend(NEW_VALUE_STEPS)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        total += entry.stat(follow_symlinks=False).st_size
        return total
    except (OSError, ValueError) as error:
        raise ExpressionError(f"cannot measure {quoted(path, 500)}: {getattr(error, 'strerror', error)}") from None


METHODS: dict[str, tuple[Type, Callable[[str], object]]] = {
    "name": (TEXT, name),
    "stem": (TEXT, stem),
    "parent": (DIR, parent),
    "bytes": (INT, size),
}

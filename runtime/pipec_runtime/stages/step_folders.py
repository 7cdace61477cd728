"""The folder of a script's step, which must exist while it runs, though most scripts leave nothing in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class StepFolders:
    """Passes an empty folder on to the next step: removing one takes a fifth of a trivial script's time on ext4."""

    def __init__(self) -> None:
        self._spares: list[str] = []

    @contextmanager
    def made(self, folder: str) -> Iterator[None]:
        try:
            os.rename(self._spares.pop(), folder)
        except (IndexError, OSError):
            os.makedirs(folder, exist_ok=True)
        mode = os.lstat(folder).st_mode
        try:
            yield
        finally:
            with suppress(OSError):
                if os.lstat(folder).st_mode == mode and not os.listdir(folder):
                    os.rename(folder, spare := f"{folder}.spare")
                    self._spares.append(spare)

    def release(self) -> None:
        while self._spares:
            with suppress(OSError):
                os.rmdir(self._spares.pop())

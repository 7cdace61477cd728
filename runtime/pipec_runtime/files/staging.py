"""An isolated step's inputs: each file is a link in a private folder, with its declared companions.

Files from one folder get one private folder, so a file and its index stay side by side when they come as two inputs.
The places follow from the files alone, so a process that takes over a running step finds the same ones.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from pipec_runtime.files.folders import all_below, make_folders, remove
from pipec_runtime.files.identity import SMALL
from pipec_runtime.files.work import is_within

STAGED = ".inputs"
# In a step's folder: a private folder that the step wrote a result in.
_ADOPTED = "inputs"


class Staging:
    """`links` gives each file's link."""

    def __init__(self, step_folder: str, files: Iterable[str]) -> None:
        self.root = step_folder + STAGED
        self.links: dict[str, str] = {}
        self._step_folder = step_folder
        private: dict[str, str] = {}
        for path in files:
            folder, name = os.path.split(path)
            self.links[path] = f"{private.setdefault(folder, f'{self.root}/{len(private)}')}/{name}"
        # Where what lies in each private folder is to be found once the step has ended.
        self._after = {place: folder for folder, place in private.items()}

    def make(self) -> None:
        """Raises `OSError`."""
        remove(self.root)
        make_folders(self._step_folder)
        for place in self._after:
            make_folders(place)
        for path, link in self.links.items():
            os.symlink(path, link)

    def replaced(self) -> str | None:
        """An input in whose place the step has put another file, as `sed -i` does."""
        return next((path for path, link in self.links.items() if _is_replaced(link)), None)

    def adopt(self, results: Iterable[str]) -> None:
        """Make the step's own those private folders in which it wrote one of these files. Raises `OSError`."""
        links = set(self.links.values())
        for place in {self._place_of(path) for path in results if is_within(path, self.root) and path not in links}:
            self._after[place] = own = f"{self._step_folder}/{_ADOPTED}/{os.path.basename(place)}"
            if not os.path.islink(place):
                make_folders(os.path.dirname(own))
                os.rename(place, own)
                os.symlink(own, place)

    def unstaged(self, text: str) -> str:
        """A path or text of the step's result, with no private folder in it."""
        before, *rest = text.split(f"{self.root}/")
        for piece in rest:
            after = piece.lstrip("0123456789")
            place = f"{self.root}/{piece.removesuffix(after)}"
            before += self._after.get(place, place) + after
        return before

    def remove_unless_named(self) -> None:
        """The links stay if a file of the step's leads to one, or lists it."""
        if not folders_named(self._step_folder, [self.root]):
            remove(self.root)

    def _place_of(self, path: str) -> str:
        return f"{self.root}/{path.removeprefix(f'{self.root}/').partition(os.sep)[0]}"


def folders_named(top: str, folders: Iterable[str]) -> set[str]:
    """Those of `folders` that a link below `top` leads into, or whose path a small file there holds."""
    wanted = {os.fsencode(f"{folder}/"): folder for folder in folders}
    found: set[str] = set()
    for path, status in all_below(top):
        text = b""
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                target = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
                text = os.fsencode(f"{target}/\0{os.path.realpath(path)}/")
            elif stat.S_ISREG(status.st_mode) and 0 < status.st_size < SMALL:
                with open(path, "rb", buffering=0) as file:
                    text = file.read()
        if b"/runs/" in text:
            found.update(wanted.pop(each) for each in list(wanted) if each in text)
        if not wanted:
            break
    return found


def _is_replaced(link: str) -> bool:
    return os.path.lexists(link) and not os.path.islink(link)

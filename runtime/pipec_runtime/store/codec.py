"""Values as the store keeps them: JSON in which paths survive a move of the project.

A string that begins with the path of the store or of its project has a mark in place of that path. A mark begins with
an escaped slash, which is valid JSON that the encoder never writes, so no value is taken for one.
"""

import os
from pathlib import Path
from typing import Any

from msgspec import json

DEFAULT_NAME = ".pipec"
_STORE = rb'"\/<store>'
_PROJECT = rb'"\/<project>'


class Codec:
    """Only a store of the default name has a project: the folder that holds it."""

    def __init__(self, home: Path) -> None:
        self._encode = json.Encoder().encode
        self._marks = [(_opening(str(home)), _STORE)]
        project, name = os.path.split(os.path.realpath(home))
        if name == DEFAULT_NAME and project != os.sep:
            self._marks.append((_opening(project), _PROJECT))

    def encode(self, value: Any) -> bytes:
        data = self._encode(value)
        for path, mark in self._marks if data.find(b'"/') >= 0 else ():
            if data.find(path) >= 0:
                data = data.replace(path + b"/", mark + b"/").replace(path + b'"', mark + b'"')
                # A quote inside a string does not begin one.
                data = data.replace(b"\\" + mark, b"\\" + path)
        return data

    def decode(self, data: bytes, type: Any) -> Any:
        """Raises `msgspec.DecodeError`."""
        for path, mark in self._marks:
            data = data.replace(mark, path)
        return json.decode(data, type=type)


def _opening(path: str) -> bytes:
    return json.encode(path).removesuffix(b'"')

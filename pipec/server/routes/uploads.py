"""Uploads. Each has a folder of its own, with a random name."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from unicodedata import category

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from msgspec import Struct

from pipec.filesystem import invalid, refusing
from pipec.server.access import Within
from pipec.server.routing import BYTES, Routes, bounded_body
from pipec_model.errors import PipecError
from pipec_model.values.data import quoted
from pipec_runtime.files.clearing import being_uploaded
from pipec_runtime.files.folders import size_of

MAX_UPLOAD_BYTES = 2**30
MAX_UPLOADS_BYTES = 10 * 2**30

routes = Routes()


class Upload(Struct):
    path: str


class UploadRoom(Struct):
    """In bytes: the most that one upload may take, and what all of them have left."""

    largest: int
    left: int


class UploadSpace:
    """The room that uploads share. While any is under way, their bytes are counted as they come."""

    def __init__(self) -> None:
        self.room = 0
        self._under_way = 0
        self._measuring = asyncio.Lock()

    @asynccontextmanager
    async def shared(self, folder: Path) -> AsyncIterator[None]:
        async with self._measuring:
            if not self._under_way:
                self.room = MAX_UPLOADS_BYTES - await run_in_threadpool(size_of, folder)
            self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1

    def take(self, size: int) -> None:
        if size > self.room:
            advice = "`pipec runs clear --uploads` removes those that nothing needs"
            raise PipecError("too_large", f"all uploads may take {MAX_UPLOADS_BYTES:,} bytes together; {advice}")
        self.room -= size

    def give_back(self, size: int) -> None:
        self.room += size


@routes.add("GET /uploads/room")
def upload_room(served_project: Within) -> UploadRoom:
    """So that a client need not send a file to learn that it is too large."""
    return UploadRoom(MAX_UPLOAD_BYTES, max(MAX_UPLOADS_BYTES - size_of(served_project.uploads), 0))


@routes.add("POST /uploads", 201, takes=BYTES)
async def upload_file(request: Request, served_project: Within, name: str) -> Upload:
    """Store the body as a file, whose path a `File` value may then name."""
    if name in ("", ".", "..") or "/" in name or any(category(each) == "Cc" for each in name):
        raise invalid(f"`name` must be a file's name with no folder or control character, not {quoted(name)}")
    space: UploadSpace = request.app.state.upload_space
    # Nobody can name the file before it is whole, since only the reply tells its folder.
    uploads = await run_in_threadpool(lambda: served_project.uploads)
    path, size = uploads / secrets.token_hex(12) / name, 0
    async with space.shared(uploads):
        with refusing(f"store the upload {quoted(name)}"), ExitStack() as unless_whole:
            path.parent.mkdir(parents=True)
            unless_whole.callback(shutil.rmtree, path.parent)
            unless_whole.callback(lambda: space.give_back(size))
            with being_uploaded(str(path.parent)), path.open("xb") as file:
                async for chunk in bounded_body(request, max(min(MAX_UPLOAD_BYTES, space.room), 0)):
                    space.take(len(chunk))
                    size += len(chunk)
                    await run_in_threadpool(file.write, chunk)
            unless_whole.pop_all()
    return Upload(str(path))

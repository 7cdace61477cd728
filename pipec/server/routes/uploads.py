"""Uploads. Each has a folder of its own, with a random name."""

import secrets
import shutil
from contextlib import ExitStack

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from msgspec import Struct

from pipec.filesystem import invalid, refusing
from pipec.server.access import Within
from pipec.server.routing import BYTES, Routes, bounded_body
from pipec_model.values.data import quoted
from pipec_runtime.files.folders import size_of

MAX_UPLOAD_BYTES = 2**30
MAX_UPLOADS_BYTES = 10 * 2**30

routes = Routes()


class Upload(Struct):
    path: str


@routes.add("POST /uploads", 201, takes=BYTES)
async def upload_file(request: Request, reach: Within, name: str) -> Upload:
    """Store the body as a file, whose path a `File` value may then name."""
    if name in ("", ".", "..") or "/" in name or not name.isprintable():
        raise invalid(f"`name` must be a file's name with no folder, not {quoted(name)}")
    room = MAX_UPLOADS_BYTES - await run_in_threadpool(size_of, reach.uploads)
    # Nobody can name the file before it is whole, since only the reply tells its folder.
    path = reach.uploads / secrets.token_hex(12) / name
    with refusing(f"store the upload {quoted(name)}"), ExitStack() as unless_whole:
        path.parent.mkdir(parents=True)
        unless_whole.callback(shutil.rmtree, path.parent)
        with path.open("xb") as file:
            async for chunk in bounded_body(request, max(min(MAX_UPLOAD_BYTES, room), 0)):
                await run_in_threadpool(file.write, chunk)
        unless_whole.pop_all()
    return Upload(str(path))

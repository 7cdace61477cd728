"""The LALR parser. Its tables are slow to work out, so they are kept in the user's cache folder."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from zlib import crc32

import lark

from pipec_grammar.parser.syntax_builder import SyntaxBuilder


@cache
def load_parser() -> lark.Lark:
    here = Path(__file__)
    grammar = "\n".join(here.with_name(name).read_text(encoding="utf-8") for name in ("pipe.lark", "cel.lark"))
    # This file is part of the key because the parser's options are stored with the tables.
    key = crc32(grammar.encode() + here.read_bytes())
    name = f"parser-{sys.implementation.cache_tag}-{lark.__version__}-{key:08x}.pickle"
    # A damaged pickle can raise anything, and the answer is always to build the tables again.
    with suppress(Exception), (_private_folder() / name).open("rb") as stored:
        return lark.Lark.load(stored)
    parser = lark.Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        start=["declaration", "expr", "graph_type"],
        keep_all_tokens=True,
        transformer=SyntaxBuilder(),
    )
    with suppress(OSError, RuntimeError):
        _store(parser, _private_folder() / name)
    return parser


def _private_folder() -> Path:
    """Loading a pickle runs code, so only a folder that nobody else can write to will do."""
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    folder = (base if base.is_absolute() else Path.home() / ".cache") / "pipec"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}")
    return folder


def _store(parser: lark.Lark, path: Path) -> None:
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        with draft.open("wb") as file:
            parser.save(file)
        draft.replace(path)

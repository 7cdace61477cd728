"""A stream of log pieces as a stream of text, for a person or as JSON."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from pipec.render.text import Paint, harmless_lines
from pipec_runtime.history.logs import LogChunk


def log_text(
    pieces: Iterable[LogChunk], asked_for: str | None, paint: Paint, *, tries: bool, escape: bool
) -> Iterator[str]:
    """Each log below a heading, unless only the step `asked_for` has one. `escape` makes it fit for a terminal."""
    heading, line_is_open = None if tries else asked_for, False
    for piece in pieces:
        name = f"{piece.step} (try {piece.attempt})" if tries and piece.attempt > 1 else piece.step
        if line_is_open and (name != heading or piece.traceback):
            yield "\n"
        if name != heading:
            heading = name
            yield paint(f"==> {name}", "bold") + "\n"
        text = piece.traceback or piece.text
        line_is_open = not text.endswith("\n")
        yield _escaped(text) if escape else text
    if line_is_open:
        yield "\n"


def log_json(pieces: Iterable[LogChunk]) -> Iterator[str]:
    """One document, in which each try's pieces are joined without being held."""
    separator = opening = '{"logs": ['
    for (step, attempt, path), of_one_try in groupby(pieces, lambda piece: (piece.step, piece.attempt, piece.path)):
        yield f'{separator}{{"step": {_json(step)}, "attempt": {attempt}, "path": {_json(path)}, "text": "'
        traceback, separator = None, ", "
        for piece in of_one_try:
            traceback = piece.traceback
            yield _json(piece.text)[1:-1]
        yield f'", "traceback": {_json(traceback)}}}'
    yield f"{opening if separator == opening else ''}]}}\n"


def _json(text: str | None) -> str:
    return json.dumps(text, ensure_ascii=False)


def _escaped(text: str) -> str:
    ending = text[len(text.rstrip("\r\n")) :]
    return "\n".join(harmless_lines(text)) + "\n" * (ending.count("\n") or len(ending))

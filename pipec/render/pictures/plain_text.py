"""A picture in words, in running order."""

from collections import defaultdict
from collections.abc import Iterator

from pipec.render.pictures.picture import Arrow, Box, Picture
from pipec.render.text import harmless


def as_list(picture: Picture) -> str:
    return "".join(f"{harmless(line)}\n" for line in _lines(picture))


def _lines(picture: Picture) -> Iterator[str]:
    entering: defaultdict[Box, list[Arrow]] = defaultdict(list)
    for arrow in picture.arrows:
        entering[arrow.target].append(arrow)
    yield f"pipeline {picture.name}"
    yield from (f"  /// {line}" for line in picture.doc.splitlines())
    callee = None
    for box in picture.boxes:
        if box.frames and box.frames[0].kind == "pipeline" and box.frames[0] != callee:
            callee = box.frames[0]
            yield from ("", f"pipeline {callee.title}")
        kinds = [frame.kind for frame in box.frames]
        indent = "    " if "loop" in kinds and box.shape != "loop" else "  "
        notes = ", ".join(filter(None, (box.summary, "parallel" if "parallel" in kinds and not box.is_end else "")))
        yield indent + box.title + (notes and f" ({notes})")
        yield from (f"{indent}    {line}" for line in _details(box, entering[box]))


def _details(box: Box, entering: list[Arrow]) -> Iterator[str]:
    sources: defaultdict[str, list[str]] = defaultdict(list)
    for arrow in entering:
        sources[arrow.input].append(f"{arrow.source.name}.{arrow.port}" + (" (cycle)" if arrow.in_cycle else ""))
    yield from (f"/// {line}" for line in box.doc.splitlines())
    for port in box.inputs:
        origins = ", ".join(sources.pop(port.name, ()))
        yield f"takes {port}" + (origins and f" from {origins}")
    yield from (f"{input} {', '.join(origins)}" for input, origins in sources.items())
    yield from (f"gives {port}" for port in box.outputs)

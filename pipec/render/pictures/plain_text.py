"""A picture in words, in running order."""

from collections import defaultdict
from collections.abc import Iterator

from pipec.render.pictures.picture import Arrow, Box, Frame, Picture
from pipec.render.text import harmless
from pipec_model.graph.nodes import AFTER


def as_list(picture: Picture) -> str:
    return "".join(f"{harmless(line)}\n" for line in _lines(picture))


def _lines(picture: Picture) -> Iterator[str]:
    entering: defaultdict[Box, list[Arrow]] = defaultdict(list)
    for arrow in picture.arrows:
        entering[arrow.target].append(arrow)
    yield f"pipeline {picture.name}"
    yield from (f"  /// {line}" for line in picture.doc.splitlines())
    before: tuple[Frame, ...] = ()
    for box in picture.boxes:
        depth = 1
        for frame in box.frames:
            if frame.kind == "pipeline" and frame not in before:
                yield from ("", f"pipeline {frame.title}")
            elif frame.kind == "branch" and frame not in before:
                yield "  " * (depth + 1) + frame.title
            # A loop's own lines stand outside its body, and a branch's nodes below its title.
            depth += 2 if frame.kind == "branch" else frame.kind == "loop" and frame.key != box.name
        before, indent = box.frames, "  " * depth
        is_parallel = any(map(Frame.is_parallel, box.frames)) and not box.is_end
        notes = ", ".join(filter(None, (box.summary, "parallel" if is_parallel else "")))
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
    for input, rest in sources.items():
        yield f"{input if input == AFTER else f'{input} reads'} {', '.join(rest)}"
    yield from (f"gives {port}" for port in box.outputs)

"""A graph's picture, laid out once."""

from functools import lru_cache

from msgspec import Struct, json

from pipec.api.pictures import Drawable
from pipec.render.pictures.build import picture_of
from pipec.render.pictures.svg import as_svg
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import Graph


class Drawing(Struct):
    """`why_not` says why there is no `svg`."""

    svg: str | None
    why_not: str | None = None


def drawing_of(graph: Graph) -> Drawing:
    return _drawn(json.encode(graph))


@lru_cache(maxsize=32)
def _drawn(document: bytes) -> Drawing:
    try:
        return Drawing(as_svg(picture_of(Drawable(json.decode(document, type=Graph)))))
    except PipecError as refusal:
        return Drawing(None, refusal.message)

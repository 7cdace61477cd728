"""Self-contained HTML pages, from the templates in `page/`."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipec.render.pictures import colours
from pipec.render.pictures.dot import is_detailed
from pipec.render.pictures.picture import Picture
from pipec.render.pictures.plain_text import as_list
from pipec.render.pictures.svg import as_svg
from pipec.render.text import harmless, harmless_lines

_VIEWER_IMPORT = 'import { attachViewer } from "./viewer.js";'


def as_html(picture: Picture) -> str:
    return page("graph.html.j2", "graph.js", picture, svg=as_svg(picture), words=as_list(picture))


def page(template: str, entry: str, picture: Picture, **values: Any) -> str:
    """The page's policy lets only its own script run, and lets it fetch nothing."""
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"harmless": harmless, "lines": harmless_lines}
    # A page in one file cannot import, so the viewer takes the place of its import.
    script = _asset(entry).replace(_VIEWER_IMPORT, _asset("viewer.js"))
    return environment.get_template(template).render(
        values,
        picture=picture,
        is_detailed=is_detailed(picture),
        strokes={arrow.stroke: colours.STROKES[arrow.stroke] for arrow in picture.arrows},
        style="".join(map(_asset, ["theme.css", "viewer.css", "report.css"])),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")

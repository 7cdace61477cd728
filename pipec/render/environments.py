"""The environments that are built."""

from collections.abc import Sequence

from pipec.render.text import Paint, harmless, path_text, shortened, table
from pipec_runtime.environments.folders import BuiltEnvironment


def environment_lines(built: Sequence[BuiltEnvironment], paint: Paint) -> list[str]:
    rows = [
        [
            each.kind,
            harmless(shortened(each.source, 60)),
            str(len(each.packages)),
            each.built_at[:10],
            path_text(each.path),
        ]
        for each in built
    ]
    titles = [paint(title, "bold") for title in ("KIND", "SOURCE", "PACKAGES", "BUILT", "FOLDER")]
    return table([titles, *rows]) if rows else []

"""The colours that every format shares. Those of a run's statuses are in `page/page.css`."""

from pipec.render.pictures.picture import Arrow, Shape, Stroke

INK = "#1f2937"
FAINT_INK = "#556070"
CYCLE = "#c026d3"

# A fill and an outline.
BOXES: dict[Shape, tuple[str, str]] = {
    "task": ("#ffffff", "#64748b"),
    "call": ("#f5f3ff", "#7c3aed"),
    "wait": ("#ecfeff", "#0e7490"),
    "switch": ("#fffbeb", "#b45309"),
    "loop": ("#e0ecff", "#3b6fd4"),
    "let": ("#f8fafc", "#94a3b8"),
    "edge": ("#e8ecf1", "#94a3b8"),
}
FRAMES = {
    "pipeline": ("#fcfbff", "#a78bfa"),
    "loop": ("#f5f9ff", "#9dbbee"),
    "branch": ("#fffdf5", "#e0b878"),
    "parallel": ("#f8fafc", "#94a3b8"),
}
STROKES: dict[Stroke, str] = {"value": "#475569", "order": "#7c8899", "error": "#dc2626", "channel": "#0d9488"}


def arrow_colour(arrow: Arrow) -> str:
    return CYCLE if arrow.in_cycle else STROKES[arrow.stroke]

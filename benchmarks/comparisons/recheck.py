"""From an edit to its diagnostics in `pipec lsp`, and a cold `pipec check`, against `sprocket check`."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.editor import editing
from benchmarks.measure import PIPEC, Command, Ratio, seconds, side_by_side
from benchmarks.workflows import write_pipe, write_wdl

SPROCKET_VERSION = "0.17.1"
TASKS = 1_000
ROUNDS = 21

# Each edit: the text that it replaces, what it types in a round, and whether that is a mistake.
EDITS = {
    "an edit in a task": ("b + 500))", "b + 500 + {}))", False),
    "an edit in the pipeline": ("use T469 -> T500.a", "use T{} -> T500.a", False),
    "a half-typed task": ("task T500(", "task New{}(a: task T500(", True),
    "a half-typed connection": ("use T469 -> T500.a", "use T{} -> T500.", True),
}


def compare(scratch: Path) -> Iterator[Ratio]:
    program = peers.install_from_conda_forge("sprocket", SPROCKET_VERSION) / "sprocket"
    # pipec prints nothing for its file, so Sprocket is spared its warnings too.
    sprocket: Command = [program, "check", "--except", "UnusedCall", write_wdl(scratch, TASKS)]
    against, file = f"Sprocket {SPROCKET_VERSION}", write_pipe(scratch, TASKS)
    with editing(file) as editor:
        for work, (original, form, is_mistake) in EDITS.items():
            typed, ours, theirs = original, [], []
            for number in range(ROUNDS):
                replaced, typed = typed, form.format(400 + number)
                elapsed, diagnostics = editor.replace(replaced, typed)
                if bool(diagnostics) != is_mistake:
                    raise SystemExit(f"{work} gave the wrong diagnostics: {diagnostics}")
                ours.append(elapsed)
                theirs.append(seconds(sprocket))
            editor.replace(typed, original)
            yield Ratio(f"Re-check after {work}, {TASKS:,} tasks", against, median(ours), median(theirs), 1.0)
    yield Ratio(f"`check`, {TASKS:,} tasks", against, *side_by_side([PIPEC, "check", file], sprocket, rounds=7), None)

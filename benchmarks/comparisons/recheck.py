"""A first `pipec check`, an unchanged one, and the wait for diagnostics in `pipec lsp`, against `sprocket check`."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.editor import editing
from benchmarks.measure import PIPEC, Command, Ratio, first_check, seconds, side_by_side
from benchmarks.workflows import write_pipe, write_wdl

SPROCKET_VERSION = "0.17.1"
AGAINST = f"Sprocket {SPROCKET_VERSION}"
TASKS = 1_000
ROUNDS = 21

# For each form: a connection, the same from another task, and that half typed.
CONNECTIONS = {
    "arrows": ("use T469 -> T500.a", "use T{} -> T500.a", "use T{} -> T500."),
    "arguments": ("use T500(T469,", "use T500(T{},", "use T500(T{}.,"),
}


def compare(scratch: Path) -> Iterator[Ratio]:
    program = peers.install_from_conda_forge("sprocket", SPROCKET_VERSION) / "sprocket"
    for tasks in (10, TASKS):
        # pipec prints nothing for its file, so Sprocket is spared its warnings too.
        sprocket: Command = [program, "check", "--except", "UnusedCall", write_wdl(scratch, tasks)]
        for form in CONNECTIONS:
            times = side_by_side(first_check(write_pipe(scratch, tasks, form)), sprocket, rounds=11)
            yield Ratio(f"A first `check`, {tasks:,} tasks, in {form}", AGAINST, *times, 5)
    file = write_pipe(scratch, TASKS)
    seconds([PIPEC, "check", file])
    times = side_by_side([PIPEC, "check", file], sprocket, rounds=11)
    yield Ratio(f"`check` of unchanged sources, {TASKS:,} tasks", AGAINST, *times, 1.5)
    for form in CONNECTIONS:
        yield from _rechecks(write_pipe(scratch, TASKS, form), form, sprocket)


def _rechecks(file: Path, form: str, sprocket: Command) -> Iterator[Ratio]:
    connection, other, half_typed = CONNECTIONS[form]
    # Each edit: the text that it replaces, what it types in a round, and whether that is a mistake.
    edits = {
        "an edit in a task": ("b + 500))", "b + 500 + {}))", False),
        "an edit in the pipeline": (connection, other, False),
        "a half-typed task": ("task T500(", "task New{}(a: task T500(", True),
        "a half-typed connection": (connection, half_typed, True),
    }
    with editing(file) as editor:
        for work, (original, pattern, is_mistake) in edits.items():
            typed, ours, theirs = original, [], []
            for number in range(ROUNDS):
                replaced, typed = typed, pattern.format(400 + number)
                elapsed, diagnostics = editor.replace(replaced, typed)
                if bool(diagnostics) != is_mistake:
                    raise SystemExit(f"{work} gave the wrong diagnostics: {diagnostics}")
                ours.append(elapsed)
                theirs.append(seconds(sprocket))
            editor.replace(typed, original)
            yield Ratio(
                f"Re-check after {work}, {TASKS:,} tasks, in {form}", AGAINST, median(ours), median(theirs), 0.5
            )

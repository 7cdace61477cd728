"""The same workflow in each language: layers of distinct shell tasks, each adding the results of two parents."""

import math
from collections.abc import Iterator
from pathlib import Path

SNAKEMAKE_VERSION = "9.27.2"


def layers(tasks: int) -> list[tuple[int, ...]]:
    """Each task's parents, in about as many layers as a layer has tasks. The first layer reads the input."""
    width = math.isqrt(tasks)
    return [
        () if task < width else (task - width, task - task % width - width + (task + 1) % width)
        for task in range(tasks)
    ]


def write_pipe(folder: Path, tasks: int, form: str = "arrows") -> Path:
    lines = [f"task T{task}(a: Int, b: Int) -> Int {{ shell 'echo $((a + b + {task}))' }}" for task in range(tasks)]
    lines += ["// pipec: allow T0003", "pipeline Main(seed: Int) -> Int {"]
    if form == "arrows":
        lines += [*_uses(tasks), f"    use T{tasks - 1} -> output"]
    else:
        arguments = (", ".join([f"T{parent}" for parent in parents] or ["seed"] * 2) for parents in layers(tasks))
        lines += [*(f"    use T{task}({each})" for task, each in enumerate(arguments)), f"    return T{tasks - 1}"]
    return _write(folder / f"{form}{tasks}.pipe", [*lines, "}"])


def write_wdl(folder: Path, tasks: int) -> Path:
    lines = ["version 1.0"]
    for task in range(tasks):
        lines += [
            f"task T{task} {{",
            "    input { Int a  Int b }",
            f"    command <<< echo $((~{{a}} + ~{{b}} + {task})) >>>",
            "    output { Int value = read_int(stdout()) }",
            "}",
        ]
    lines += ["workflow Main {", "    input { Int seed }"]
    for task, parents in enumerate(layers(tasks)):
        a, b = [f"T{parent}.value" for parent in parents] or ["seed"] * 2
        lines.append(f"    call T{task} {{ input: a = {a}, b = {b} }}")
    lines += [f"    output {{ Int value = T{tasks - 1}.value }}", "}"]
    return _write(folder / f"layers{tasks}.wdl", lines)


def write_file_pipe(folder: Path, tasks: int) -> Path:
    """The same layers, as cached steps that pass files."""
    script = 'cat "$a" "$b" | cksum - > "$out"; echo {} >> "$out"'
    lines = [
        f"task T{task}(a: File, b: File) -> File {{ shell '{script.format(task)}' cache }}" for task in range(tasks)
    ]
    lines += ["// pipec: allow T0003", f'pipeline Main(seed: File = "{_seed(folder)}") {{ parallel {{']
    lines += [*_uses(tasks), "} }"]
    return _write(folder / f"files{tasks}.pipe", lines)


def write_snakefile(folder: Path, tasks: int) -> Path:
    parents_of = layers(tasks)
    last = set(range(tasks)).difference(*parents_of)
    lines = ["rule all:", f"    input: {[f'out/{task}' for task in sorted(last)]}"]
    for task, parents in enumerate(parents_of):
        a, b = [f"out/{parent}" for parent in parents] or [_seed(folder)] * 2
        lines += [
            f"rule T{task}:",
            f'    input: "{a}", "{b}"',
            f'    output: "out/{task}"',
            f'    shell: "cat {{input}} | cksum - > {{output}}; echo {task} >> {{output}}"',
        ]
    return _write(folder / f"layers{tasks}.smk", lines)


def _uses(tasks: int) -> Iterator[str]:
    for task, parents in enumerate(layers(tasks)):
        a, b = [f"T{parent}" for parent in parents] or ["input"] * 2
        yield from (f"    use {a} -> T{task}.a", f"    use {b} -> T{task}.b")


def _seed(folder: Path) -> str:
    if not (folder / "seed").exists():
        _write(folder / "seed", ["seed"])
    return "seed"


def _write(path: Path, lines: list[str]) -> Path:
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path

"""Pipelines of many trivial steps."""

from pathlib import Path

PYTHON = 'python from "steps:increase"'

_MAP = """
task Items -> List<Int> {{ return lists.range({count}) }}
map Each(items: List<Int>) -> List<Int> {{ concurrency {concurrency} }}
task Step(n: Int) -> Int {{ {action} }}
task Sum(all: List<Int>) -> Int {{ return all.sum() }}
pipeline Main -> Int {{
    use Items -> Each use Each.item -> Step use Step -> Each.end use Each.done -> Sum use Sum -> output
}}
"""

_FOR = """
task Step(n: Int) -> Int {{ {action} }}
pipeline Main -> Int {{
    {parallel} for n in lists.range({count}) {key} {{ use Step(n) }}
    return Step.sum()
}}
"""


def write_for(folder: Path, count: int) -> Path:
    return _write(folder / f"for{count}.pipe", _FOR.format(count=count, action=PYTHON, parallel="", key=""))


def write_keyed_for(folder: Path, count: int) -> Path:
    source = _FOR.format(count=count, action=PYTHON, parallel="parallel", key='key "item" + string(n)')
    return _write(folder / f"keyed{count}.pipe", source)


def write_map(folder: Path, count: int, action: str = PYTHON, concurrency: int = 1) -> Path:
    return _write(folder / f"map{count}.pipe", _MAP.format(count=count, action=action, concurrency=concurrency))


def write_chain(folder: Path, count: int) -> Path:
    tasks = "".join(f"task T{n}(n: Int = 0) -> Int {{ {PYTHON} }}\n" for n in range(count))
    uses = "".join(f"use T{n} -> {f'T{n + 1}' if n + 1 < count else 'output'}\n" for n in range(count))
    return _write(folder / f"chain{count}.pipe", f"{tasks}pipeline Main -> Int {{\n{uses}}}\n")


def _write(path: Path, source: str) -> Path:
    path.with_name("steps.py").write_text("def increase(n):\n    return n + 1\n", encoding="utf-8")
    path.write_text(source, encoding="utf-8")
    return path

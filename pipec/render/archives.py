"""An archive's contents, for people."""

from collections.abc import Iterable, Iterator

from pipec.archive.summary import Summary
from pipec.render.text import counted, harmless, shortened, table, value_text


def contents_lines(summary: Summary) -> Iterator[str]:
    yield from _rows([("Entry", summary.entry), ("Pipelines", ", ".join(summary.pipelines) or "none")])
    files = [(file.path, f"{file.size:,}", "executable" if file.executable else "") for file in summary.files]
    yield from ["", *_rows([("FILE", "BYTES", ""), *files])]
    packages = [(each.name, each.version, each.installed or "", each.status) for each in summary.packages]
    yield from ["", *_rows([("PACKAGE", "VERSION", "INSTALLED", "STATUS"), *packages])]
    if summary.state:
        state = [(each.name, each.file, value_text(each.value)) for each in summary.state]
        yield from ["", *_rows([("STATE", "FILE", "VALUE"), *state])]


def package_warnings(summary: Summary) -> Iterator[str]:
    for each in summary.packages:
        if each.status != "same":
            found = "is not installed" if each.installed is None else f"is installed as {each.installed}"
            yield harmless(f"warning: the package {each.name} {each.version} {found}")
    for name in summary.unresolved:
        yield harmless(f"warning: `{name}` is imported, but the export found no file or package for it")


def amount(summary: Summary) -> str:
    state = f" and {counted(len(summary.state), 'stored value')}" if summary.state else ""
    return counted(len(summary.files), "file") + state


def _rows(rows: Iterable[tuple[str, ...]]) -> list[str]:
    """One long cell would widen every row."""
    return table([harmless(shortened(cell, 300)) for cell in row] for row in rows)

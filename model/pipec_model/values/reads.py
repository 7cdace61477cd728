"""How the names that an expression or template reads are written down."""

from collections.abc import Iterable

# A name, then the fields selected from it.
FieldPath = tuple[str, ...]

_READ_BY_FIELD = ("state", "flow", "vars")


def reads_of(paths: Iterable[FieldPath]) -> frozenset[str]:
    """Each root name, and for `state`, `flow` and `vars` also "state.x", or "state.*" when it is used whole."""
    reads = set()
    for root, *fields in paths:
        reads.add(root)
        if root in _READ_BY_FIELD:
            reads.add(f"{root}.{fields[0] if fields else '*'}")
    return frozenset(reads)

"""What one check of a file leaves for the next: the records, state and tasks that an edit cannot have changed.

A file's *ground* is all that decides what its types, constants and state are. While that stays the same, so do
those, and so does each unedited task that looks at nothing else. Only what checked without a diagnostic is kept.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping

from pipec_compiler import ir
from pipec_compiler.check.connections import SettledArrows
from pipec_compiler.check.context import Context
from pipec_compiler.check.kept_wiring import Wired
from pipec_compiler.ir import wiring
from pipec_grammar import syntax
from pipec_grammar.expression import Name
from pipec_model.values.types import GENERIC_TYPES, HIDEABLE_TYPES, PLAIN_TYPES, UNKNOWN, Record

_NAMES_DATA = syntax.Import | syntax.TypeDeclaration | syntax.Let


class CheckedDefinitions:
    """`state` is the type that expressions see, and its variables.

    `nodes`, `arrows` and `wired` are as the last check connected them.
    """

    def __init__(self) -> None:
        self.state: tuple[Record, dict[str, ir.StateVariable]] | None = None
        self.nodes: dict[tuple[str, ir.Definition], wiring.Node] = {}
        self.arrows: SettledArrows = {}
        self.wired: dict[str, Wired] = {}
        self._ground: list[object] = []
        self._kept: dict[str, ir.Named] = {}

    def begin(self, tree: syntax.File, imported: Mapping[str, ir.Module], context: Context) -> None:
        """Forget everything if the ground has changed, or had a mistake."""
        ground = [context.module.file, *_ground(tree, imported)]
        if ground != self._ground or not self.state:
            self.state, self._ground, self._kept = None, ground, {}
            self.nodes, self.arrows, self.wired = {}, {}, {}

    def recall(self, written: syntax.Declaration, name: str) -> ir.Named | None:
        made = self._kept.get(name)
        return made if made and made.written == written else None

    def keep(self, context: Context) -> None:
        """Call this once records, state and tasks are checked."""
        if context.is_graph:
            return
        faults = sorted(each.span.start for each in context.module.diagnostics)
        # A broken name passes for any type in silence, so what mentions one may only seem sound.
        broken = [name for name, type in context.types.items() if type == UNKNOWN]

        def is_sound(written: syntax.Declaration) -> bool:
            if not (faults or broken):
                return True
            span, text = written.span, written.span.text
            has_fault = bisect_left(faults, span.start) < bisect_left(faults, span.end)
            return not has_fault and not any(name in text for name in broken)

        if self.state or all(is_sound(each) for each in self._ground if isinstance(each, syntax.Declaration)):
            self.state = context.state, context.module.state
            self._kept = {
                made.name: made
                for made in context.module.declared
                if self.recall(made.written, made.name) or (_stands_alone(made.written) and is_sound(made.written))
            }


def _ground(tree: syntax.File, imported: Mapping[str, ir.Module]) -> Iterator[object]:
    """Each declaration that has a say in the file's types, constants or state, and what the imports bring."""
    type_names = {*PLAIN_TYPES, *HIDEABLE_TYPES, *GENERIC_TYPES}
    for written in tree.declarations:
        if isinstance(written, _NAMES_DATA):
            type_names.update(name.text for name in _names(written))
    for written in tree.declarations:
        if isinstance(written, syntax.Task) and written.name.text not in type_names:
            continue
        if _is_data(written) or any(name.text in type_names for name in _names(written)):
            yield written
        if isinstance(written, syntax.Import):
            module = imported.get(written.path.value)
            for each in written.names:
                named = module.names.get(each.name.text) if module else None
                yield named if isinstance(named, ir.RecordDeclaration | ir.Constant) else type(named)


def _is_data(written: syntax.Declaration) -> bool:
    return isinstance(written, syntax.State) or (
        isinstance(written, syntax.Broken) and written.keyword in ("state", "let")
    )


def _names(written: syntax.Declaration) -> Iterable[Name]:
    if isinstance(written, syntax.Import):
        return [each.alias or each.name for each in written.names]
    if isinstance(written, syntax.Broken):
        return written.names
    return () if isinstance(written, (syntax.Trigger, syntax.Test)) else (written.name,)


def _stands_alone(written: syntax.Declaration) -> bool:
    """Whether this is a record, or a task that neither calls another nor names a file or a Python module."""
    if not isinstance(written, syntax.Task):
        return isinstance(written, syntax.TypeDeclaration | syntax.Let)
    return not any(
        each.keyword.text in ("call", "env") or (isinstance(each, syntax.Script) and each.external)
        for each in written.statements
    )

"""What a graph can say and a source cannot."""

from typing import Any

from msgspec import Struct

from pipec_grammar import syntax
from pipec_grammar.expression import Expression, Literal, Name
from pipec_model.values.types import Record


class Data(Literal, frozen=True):
    """JSON data in the place of an expression. With the value `UNSET`, it stands for one that does not parse."""

    value: Any


class Passed(Name, frozen=True):
    """An argument that is one of the node's inputs or, failing that, a variable of the frame, exactly as it is."""


class TypedArgument(syntax.Argument, frozen=True):
    type: syntax.TypeName


class FrameAccess(Struct):
    """What a node does with its pipeline's frame, whose type `variables` is filled in by the checker.

    `outputs` pairs a port with a variable, `computed` a variable with its value, and `exposed` a variable with a second
    name. The checker notes in `reads` the variables that expressions name, with `*` for all.
    """

    variables: Record
    outputs: list[tuple[Name, str]] = []
    computed: list[tuple[Name, Expression]] = []
    consumed: list[Name] = []
    exposed: list[tuple[Name, str]] = []
    reads: set[str] = set()

    @property
    def writes(self) -> list[str]:
        return [*(name for _, name in self.outputs + self.exposed), *(name.text for name, _ in self.computed)]

"""Turns the messages that one mistake brought about into one message, with its fix.

The checks report each place that is wrong. A declaration with a misspelt name makes every use wrong, and a reversed
arrow leaves an input empty as well. `names` joins the messages about one unknown name. For the rest, `connections` and
`types` guess at small edits, and `trials` checks the file again with each: the messages that an edit removes had one
cause. For `use Save -> Render` with T0006 and T0009, the guess `use Render -> Save` removes both, so the one message
says to turn the arrow round. `missing` offers to import or declare what is nowhere in the file.

This runs only on a source that has mistakes, and never hides its last error.
"""

from collections.abc import Callable
from pathlib import Path

from pipec_compiler import ir
from pipec_compiler.causes.connections import missing_connections, reversed_arrows
from pipec_compiler.causes.missing import NearbySources, with_declaring_fixes
from pipec_compiler.causes.names import joined_by_name
from pipec_compiler.causes.trials import Check, joined_by_trial
from pipec_compiler.causes.types import other_types
from pipec_grammar.diagnostic import Diagnostic


def one_per_cause(module: ir.Module, check: Check | None, load: Callable[[Path], bytes]) -> list[Diagnostic]:
    """`check` says what is wrong with another text of the same file. Without it, no guess is tried."""
    nearby = NearbySources(module, load)
    found = joined_by_name(module.diagnostics, module.tree, nearby)
    if check:
        found = joined_by_trial(module, found, (reversed_arrows, missing_connections, other_types), check)
    return with_declaring_fixes(module, found, nearby)

"""The intermediate representation: what a source or a graph declares, in one form for both.

A `Module` holds one file's definitions (`Task`, `Switch`, `Loop`, `Pipeline`). A reader makes each with what was
`written`, whose spans point into the source or the JSON, and the checker fills in the rest. A definition is no node:
a pipeline's `body` holds its uses. So `use Load -> Total` is an `Arrow` there, and once it is checked it is also an
`Edge` of the pipeline's `wiring`, which the topology rules read.
"""

# ruff: noqa: F403
from pipec_compiler.ir.blocks import *
from pipec_compiler.ir.definitions import *
from pipec_compiler.ir.graph_terms import *

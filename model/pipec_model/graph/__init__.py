"""The JSON graph: what the compiler writes and the runtime runs, with the stages and code that it names.

`nodes` has its types. A `Graph` is a `Flow` of nodes and edges, with the flows that it calls. `use Add(n * 2)` becomes
a `StageNode` whose input `Port` holds the expression, and an `Edge` that brings it `n`. `document` reads and writes the
JSON, `schema` describes it, and `fingerprint` says whether two graphs mean the same. `stages` specifies what a
`StageNode` can run. `triggers` and `testing` hold `on` declarations and `test` blocks as data.
"""

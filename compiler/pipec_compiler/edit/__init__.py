"""Operations on a checked source that give text edits. The canvas and the language server share them.

`operations` lists them, and its `perform` carries one out. For `Connect`, it makes a `draft.Draft` of the pipeline,
which knows the statements that each node is written in. `connections` chooses between an arrow and an argument, and
`pipec_grammar.edits` turns that into edits that leave other lines alone. The result is checked on a copy, and
`Refused` if it does not parse or has a new cycle. `nodes`, `blocks`, `declarations` and `extract` hold the other
operations, and `refactorings` offers some of them for a selection of text.
"""

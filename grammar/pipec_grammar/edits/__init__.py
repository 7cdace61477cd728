"""Text edits that change a syntax tree and leave the rest of the file as it is written.

They know the tree and its tokens, but not what names mean, so a check can offer one as a fix. `statements.Rewrite`
adds, removes and moves the lines of a block. `lists` does the same between commas, and `declarations` at the top of a
file. `text` applies the edits. To add `use B` after `use A`, call `Rewrite(pipeline).insert_after(use, "use B")` and
take its `edits()`: one insertion, indented as its neighbour is.
"""

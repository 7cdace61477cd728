"""`pipec edit`: a server for one source file, and the page that shows it on a canvas.

The file's text is all that is kept. When a wire is drawn, the page sends a `Connect` to `routes`. The `Document` has
the compiler work out the text edits, and writes them unless the file has changed on disk. `view` then describes the
pipeline anew, `layout` places its nodes, and the page draws what comes back. `trial` runs it for "Try". The token's
check, the plain controls and the styles are those of `pipec.server`.
"""

"""A source or graph with all that it needs, as one zip file.

`pipec export` has `dependencies` find the files, and `pack` write them with a `Manifest` of their hashes. `read` opens
an `Archive` and checks it against that, `summary` compares its packages with those installed, and `unpack` puts its
files in a folder. Only exporting compiles anything, since anyone may have made an archive.
"""

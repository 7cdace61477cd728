"""The formatter behind `pipec fmt`.

`words` turns a file's tokens and comments into a tree of `Word`s and bracketed `Group`s. `formatter` then writes each
statement on one line if it fits, and otherwise splits it.
"""

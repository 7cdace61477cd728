"""Tokens to syntax trees. Other packages call only `parse`, and only this folder knows of Lark.

`declarations` parses a file one declaration at a time. For each, `token_feeder` gives the tokens to `machine`, which
runs the LALR `tables` that Lark makes from `pipe.lark` and `cel.lark`, and the two builders make the nodes. After a
syntax error, `broken` reports it: `repair` looks for an edit that mends it, and failing that `recovery` finds where to
go on. After an edit, `incremental` keeps the tokens and trees that it did not touch.
"""

"""From a source or a JSON graph to diagnostics and a process graph. Nothing here runs a user's code.

`workspace` loads files. `readers/` turn each into the `ir/`, `check/` and `topology/` find its mistakes, `causes/`
joins the messages that one mistake brought about, and `lower/` writes a pipeline as a graph. `ide/` answers an editor's
questions, and `edit/` changes a source's text.
"""

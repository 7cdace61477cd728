"""Types, and the data, expressions and templates that have them.

`types` says what fits what. `conform` turns data from outside, such as a Python step's result, into plain JSON data of
a type, or raises `Mismatch`. `cel/` and `templates` check and evaluate what users write, within the bound of `work`.
"""

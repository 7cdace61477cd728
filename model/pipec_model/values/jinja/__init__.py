"""What lies behind `templates`. Importing any of it imports Jinja2.

`parse` gives a tree with exact places, in which `check` follows names and types. `render` compiles that tree for the
sandbox of `environment`, where `costs` bounds the work and `printing` writes each value.
"""

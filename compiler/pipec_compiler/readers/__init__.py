"""Readers turn a file into an unchecked `ir.Module`: `source` a `.pipe` file's tree, and `graph` a JSON graph.

A reader declares names and says where each part is written. It reports only what is wrong with its own encoding, and
leaves every other rule to `check/`. So `cache` in a source and `"cache": true` in a graph become the same statement,
and one check refuses both beside a `set`.
"""

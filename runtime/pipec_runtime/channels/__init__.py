"""Moves items between running steps. Items bypass the scheduler and the store.

When a channel group starts, the `router` makes a `Hub` for it, in the run's process, with one of the `buffers` for each
connection. A sender's `items` are checked and put there, a reader takes them, and the hub notices if all are blocked.
A member in another process reaches the hub through `remote`.
"""

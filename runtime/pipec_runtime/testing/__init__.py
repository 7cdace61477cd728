"""Runs `test` blocks.

`rewrite` gives each mocked task a stand-in for its action, and each task that needs a mock and has none a trap.
`runner` then runs that graph with the usual scheduler, a virtual clock and a store of its own, and evaluates each
`expect` on the recorded run. So `mock Fetch fails "busy" when attempt < 3` goes through Fetch's real `retry`.
"""

"""What a run would do, and which part of a pipeline a partial run takes.

`walk` goes through the scheduler's own scopes, but no step acts. For each stage, `predictions` asks the cache whether a
result may stand in. If so, the walk goes on with that result; if not, with a `Pending` value, and what reads that is
`unknown`. `selection` gives the nodes of `--until` and `--only`, with values for the connections that they cut.
"""

"""Reads stored runs, past or live, for the commands and the server. It changes nothing.

For `pipec runs show`, `queries` reads a run's rows, adds the steps that are still to come, and gives `RunDetails`;
`summary` keeps only what a person is shown of a large run. `pages` gives the server one page of steps or passes at a
time, `logs` follows what steps print, and `usage` measures the disk.
"""

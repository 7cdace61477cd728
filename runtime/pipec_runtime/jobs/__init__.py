"""One try of one step, as plain data that can travel to any process.

A `Job` is a `Task` (the stage node, compiled once in each process) with the values that it `Reads` and what it `Needs`.
A `Backend` takes it, and gives back an `Outcome`. For `task Count(f: File) -> Int { shell 'wc -l < "$f"' }`, the
`Binding` turns the reads into the argument `f`, the stage makes a `Command` of the script, a `ProcessGroup` runs that
while a `Log` takes its standard error with `Secrets` masked, and the binding checks that the result is an `Int`.
"""

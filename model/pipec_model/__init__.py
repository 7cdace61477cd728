"""What the compiler and the runtime agree on: values and the process graph.

`values/` has the types, and the data, expressions and templates that have them. `graph/` has the JSON graph as structs.
For `use Add(n + 1)`, the compiler checks `n + 1` with `values/cel` and writes it into a `graph` port. The runtime then
evaluates it with the same package, and `values/conform` checks the result against the port's type.
"""

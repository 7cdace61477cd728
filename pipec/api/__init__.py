"""What pipec does, a module for each job. The commands and the server are thin over these, and nothing here prints.

`compile` turns a file into diagnostics, or into a `Compiled` graph, and `kept_results` saves that work for unchanged
files. A function that needs settings or the store takes a `Project` first; only the public ones, which `pipec` exports,
make their own. So `pipec.run` calls `compile_file`, then `inputs.prepare_inputs`, and then `run.start`, which hands the
graph, the inputs and the project's `Options` to the runtime. A refusal is a `PipecError`.
"""

"""Runs a process graph durably. Knows nothing of source text or terminals.

`runs/` starts or resumes a run. `plan/` indexes its graph for the `scheduler/`, which turns events into instructions.
The `driver/` commits those to the `store/`, and then acts: `cache/` offers an earlier result, or else one of the
`backends/` has `stages/` perform the job. `files/` looks after what steps write, and `history/` reads it all back.
"""

"""Runs commands as the jobs of a batch system, which outlive the run's process.

A `BatchSystem` only submits, lists and cancels; `slurm` is one, and a package can offer another. All else is here.
For one try, `BatchBackend` has `JobFolder` write the script, and submits it. On its node the script claims the try,
runs the step, writes a `Record` of how that ended, and leaves a notice. The backend sees the notice and reads the
result. Only a job that failed or vanished makes it ask the system why.
"""

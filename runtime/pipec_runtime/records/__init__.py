"""The types in which a run is recorded and read back, with no storage and no scheduling.

The scheduler fills a `Row` for each step, with a `Try` for a stage's job, and `store` keeps it. `history` turns rows
into the public types of `run`, such as `StepDetails`. `step_ids` takes apart an id such as `Each[2]/Charge`.
"""

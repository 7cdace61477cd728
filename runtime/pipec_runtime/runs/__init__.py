"""What can be done to a run, with the refusals: start, resume, retry, stop, reply and clear.

`start` checks the `inputs`, reads the persistent `state`, records the run, and has `attempt` give it to a driver.
`resume` does the same for a stored run, after `redo` has reopened the steps to repeat. A run that nobody awaits gets a
process of its own from `background`, in which `detached` runs.
"""

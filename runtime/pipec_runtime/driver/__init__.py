"""Carries out one attempt of a run: it commits what the scheduler records, and only then acts.

`attempt` puts the parts together, and `loop` is the `Driver`. When a job ends, the driver gives that event to the
scheduler, has the `journal` commit the result and the next step's start as one, and submits the next job. `mailbox`
brings the replies and stop requests that other processes leave in the store, and `clock` is time, real or virtual.
`signals` turns Ctrl-C and SIGTERM into a stop.
"""

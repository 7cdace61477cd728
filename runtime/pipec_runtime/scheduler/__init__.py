"""Decides what happens next in a run. It takes events and gives instructions; `driver` carries those out.

It does no work and reads no clock, so a resume replays through it exactly. Its live state is the `tree`: a `Scope` is
the run, a call or a pass, and a `Step` is a node in a scope, in one of the `StepState`s.

Take `use A -> B`. A's job ends, and `Scheduler.handle` gets `JobEnded`. A's activity, in `tasks`, passes the result to
the `engine`, which records it, leaves a `Mark` in the scope and puts B on the agenda. `readiness` finds B's connections
delivered (`joins`), and queues it. `admission` gives it the lane and a job slot, and its activity emits `Start`.

If tasks have `needs`, `demands` works them out, `resource_admission` shares out this machine, and `claims` takes the
counts that all runs share.

`loops`, `pools` and `waits` hold the other kinds of activity, and `control` the rules that a dry run shares.
`channel_groups` moves the nodes that channels join as one, `cancellation` spreads a stop, and `outcomes` gives a
finished scope's outputs or failure. `run_state` holds state variables and the rows of earlier attempts. `temp_files`
says when the files of `temp` steps can go, and `remaking` and `scope_replay` have them made again.
"""

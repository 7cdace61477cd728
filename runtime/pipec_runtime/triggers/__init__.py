"""Triggers: what starts runs while nobody is there, and keeps those without a process going.

An `ServedTrigger` trigger has all that it needs to start a run. Each source of events offers them to the trigger's
`TriggerQueue`, in the same transaction that marks them as taken, and an event leaves the queue in the transaction that
records its run. So a server may be killed at any moment, and each event still starts one run.

| Source | Module | Marks an event as taken by |
|---|---|---|
| A schedule | `schedule` | Moving the trigger's last tick |
| A message, `pipec fire` or a change of state | `notices` | Answering the notice |
| A webhook | `webhooks` | Replying to the sender |
| A file | `file_arrivals`, `file_watcher` | Storing its path and digest |
| A run's outcome | `store/run_events` | Deleting the stored event |

For example, at 02:00 `Dispatcher.turn` lets a `Schedule` offer its tick. The queue applies `when`, `key` and `overlap`,
stores the event and notes it in the history. Later in that turn, `TriggerQueue.advance` starts the run in a process of
its own. `Recovery` resumes that run if its process dies, and `backfill` runs past ticks without a server.
"""

"""The `python` action.

`action` imports the function through `modules` and calls it, while `process_state` and `streams` keep it apart from the
other steps. A task with an `env` goes through `in_environment` instead, which sends `guest` to that interpreter.
"""

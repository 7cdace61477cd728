"""The actions that do a step's work: scripts, Python, templates, and the stages of packages.

`perform` runs one job to its outcome in the calling process. It compiles each task once, to an `Action`. Work that
needs a process of its own is a `CommandAction`, whose two halves a batch backend calls apart: for a script,
`ShellAction.command` makes the step's folder and gives a `Command`, `bash.run_command` or the backend runs it, and
`ShellAction.result` reads what it printed and wrote.
"""

"""The software that a task names with `env`: how it is identified, built once, and put around a command.

For `env pip "six==1.16.0"`, `recipe_of` gives a `Recipe`, whose digest goes into the step's key.
`EnvironmentDir.ensure` finds the folder for that digest, or has uv build it under a lock, and the job gets that as its
`Software`. Where the job runs, `activation.inside` changes its `Command` so that this folder comes first on the PATH.
For a container, `containers` gives the engine's command line instead.
"""

"""The commands that messages tell a person to type."""

import shlex


def command(*words: str) -> str:
    return shlex.join(("pipec", *words))


def answer_command(run_id: str, step: str, value: str = "VALUE") -> str:
    return command("answer", run_id, step, "--value", value)


def signal_command(name: str, key: str | None, *options: str) -> str:
    if key is not None:
        options = ("--key", key, *options)
    return command("signal", *options, "--", name) if name.startswith("-") else command("signal", name, *options)


def advice_for(run_id: str, status: str) -> str:
    """What can be done with a run in that status."""
    return {
        "completed": f"Redo a part of it with `pipec retry {run_id} --from STEP`",
        "failed": f"Repeat what failed with `pipec retry {run_id}`",
        "running": f"Follow it with `pipec runs logs {run_id} --follow`, or end it with `pipec stop {run_id}`",
    }.get(status, f"Carry it on with `pipec resume {run_id}`")

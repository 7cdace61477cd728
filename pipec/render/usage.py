"""A step's batch job, and what it used beside what it asked for."""

from pipec.render.text import counted, duration, size_text
from pipec_runtime.jobs.job import Submission
from pipec_runtime.records.run import StepDetails, StepStatus


def status_word(status: StepStatus, job: Submission | None) -> str:
    return "queued" if status == "running" and job and job.state == "queued" else status


def job_text(status: StepStatus, job: Submission | None) -> str:
    if job is None or (job.id is None and status != "running"):
        return ""
    named = f"{job.backend} job {job.id}" if job.id else f"going to {job.backend}"
    return f"{named} ({job.reason})" if job.reason and status == "running" else named


def usage_text(step: StepDetails) -> str:
    """Such as "1.2 GB of 4 GB, 35s CPU on 8 cpus"."""
    needs, parts = step.needs, []
    asked = size_text(needs.memory) if needs and needs.memory else None
    if step.peak_memory is not None:
        parts.append(size_text(step.peak_memory) + (f" of {asked}" if asked else ""))
    elif asked:
        parts.append(f"needs {asked}")
    cpus = counted(needs.cpus, "cpu") if needs and needs.cpus > 1 else None
    if step.cpu_seconds is not None:
        parts.append(f"{duration(step.cpu_seconds)} CPU" + (f" on {cpus}" if cpus else ""))
    elif cpus:
        parts.append(cpus)
    if needs:
        parts += [counted(needs.gpus, "GPU")] if needs.gpus else []
        parts += [f"{duration(needs.time)} asked for"] if needs.time else []
        parts += [f"{count:,} {name}" for name, count in needs.counts.items()]
    return ", ".join(parts)

"""The space that runs take, and what clearing them did."""

from collections import Counter
from collections.abc import Iterator

from pipec.render.runs import run_status
from pipec.render.text import Paint, counted, harmless, path_text, size_text, table
from pipec_runtime.history.usage import CacheUsage, Usage
from pipec_runtime.runs.cleanup import Clearance, RemovedUploads

LARGEST_RUNS_SHOWN = 5


def usage_lines(usage: Usage, every_run: bool, paint: Paint) -> list[str]:
    rows = [[paint(title, "bold") for title in ("PIPELINE / RUN", "FILES", "RECORDS", "")]]
    for each in usage.pipelines:
        remark = ", ".join(filter(None, (counted(len(each.runs), "run"), path_text(each.file or ""))))
        rows.append([harmless(each.pipeline), size_text(each.files), size_text(each.records), remark])
        largest = sorted(each.runs, key=lambda run: -run.files - run.records)
        shown = largest if every_run else largest[:LARGEST_RUNS_SHOWN]
        rows += [
            [f"  {run.run_id}", size_text(run.files), size_text(run.records), run_status(run.status, run.kept, paint)]
            for run in shown
        ]
        if others := len(largest) - len(shown):
            rows.append([paint(f"  and {counted(others, 'smaller run')}", "dim"), "", "", ""])
    if usage.leftovers:
        rows.append(["left by cleared runs", size_text(usage.leftovers), "", ""])
    rows.append(["cache", size_text(usage.cache.bytes), "", _results(usage.cache)])
    if (uploads := usage.uploads).count:
        remark = f"{counted(uploads.count, 'file')}, {size_text(uploads.unneeded)} that nothing needs"
        rows.append(["uploads", size_text(uploads.bytes), "", remark])
    rows.append(["database", "", size_text(usage.database), ""])
    rows.append(
        [
            paint("on disk", "bold"),
            size_text(usage.total),
            "",
            "shared files count once, in the cache or the newest run",
        ]
    )
    return table(rows)


def clearance_lines(clearance: Clearance) -> Iterator[str]:
    yield f"Cleared {counted(len(clearance.cleared), 'run')}, and {size_text(clearance.bytes)} of files."
    for why, count in Counter(each.why for each in clearance.spared).items():
        jobs = " with batch jobs, which `pipec stop` cancels" if why == "interrupted" else ""
        yield f"Left {counted(count, f'{why} run')}{jobs}."
    for folder in clearance.left:
        yield f"Left files in {path_text(folder)}: something still needs them, or they cannot be removed."


def trimmed_line(removed: CacheUsage) -> str:
    return f"Cleared {_results(removed)} from the cache, and {size_text(removed.bytes)}."


def uploads_line(removed: RemovedUploads) -> str:
    return f"Cleared {counted(removed.count, 'upload')}, and {size_text(removed.bytes)}."


def _results(cache: CacheUsage) -> str:
    return counted(cache.entries, "result")

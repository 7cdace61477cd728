"""From an action in `pipec edit` until the canvas has drawn its result, on 100 nodes. Needs chromium on PATH."""

import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import PIPEC, Ratio
from benchmarks.workflows import write_pipe

NODES = 100
ROUNDS = 7
ALLOWED_SECONDS = 0.3

# Each action: its key, the answer to its dialog, and the number of wires that it adds. Together they change nothing.
ACTIONS = {
    "Disconnect": ("d", "T55.a", -1),
    "Connect": ("c", "T45.value T55.a", 1),
    "Duplicate": ("y", None, 2),
    "Undo": ("Control+z", None, -2),
}
# The page's own clock, from the next key until the frame after the one that has the wires.
STOPWATCH = """(change) => {
    const wires = () => document.querySelectorAll("[data-wire]").length, wanted = wires() + change;
    window.elapsed = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
        const look = () => wires() === wanted
            ? setTimeout(() => resolve(performance.now() - timeStamp))
            : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }, { once: true, capture: true }));
}"""


def compare(scratch: Path) -> Iterator[Ratio]:
    times, command = defaultdict(list), [PIPEC, "edit", write_pipe(scratch, NODES)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline().strip())
            for _ in range(ROUNDS):
                page.locator(".lines .used", has_text="-> T55.a").click()
                page.get_by_role("application").focus()
                for name, action in ACTIONS.items():
                    times[name].append(_seconds(page, *action))
        finally:
            server.terminate()
    for name, seconds in times.items():
        yield Ratio(f"{name} on a canvas of {NODES} nodes", "The allowance", median(seconds), ALLOWED_SECONDS, 1.0)


def _seconds(page: Page, key: str, answer: str | None, change: int) -> float:
    if answer:
        page.keyboard.press(key)
        page.get_by_role("combobox").fill(answer)
    page.evaluate(STOPWATCH, change)
    page.keyboard.press("Enter" if answer else key)
    return page.evaluate("elapsed") / 1000

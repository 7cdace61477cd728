"""Times the web page with 1,000 runs and a run of 100,000 steps. Needs chromium on PATH."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import pipec

RUNS, PASSES, REPEATS = 1_000, 100_000, 3
SOURCE = """
map Each(numbers: List<Int>) -> List<Int> {}
task Double(number: Int) -> Int { return number * 2 }
pipeline Main(numbers: List<Int>) -> List<Int> {
    use input -> Each
    use Each.item -> Double
    use Double -> Each.end
    use Each.done -> output
}
"""


def fill_store():
    Path("pyproject.toml").write_text(f"[tool.pipec]\nruns_keep = {RUNS}\n")
    Path("main.pipe").write_text(SOURCE)
    for _ in range(RUNS - 1):
        pipec.run("main.pipe", {"numbers": [1]})
    return pipec.run("main.pipe", {"numbers": list(range(PASSES))}).run_id


def moves(page, run):
    """What a reader does, in order, each with what then appears."""
    return {
        "List the runs": (page.get_by_role("link", name="Runs").click, "tbody tr >> nth=49"),
        "Open the large run": (page.locator(f'a[href="#/runs/{run}"]').click, ".mark >> nth=0"),
        "Select a node in its loop": (page.locator('[data-node="Double"]').click, 'h2:text-is("Each[0]/Double")'),
        "List the passes": (page.locator('[data-node="Each"]').click, '[aria-label="Pass 49, completed"]'),
        "Turn to the next passes": (page.locator('button:text-is("Next"):visible').click, '[aria-label^="Pass 99,"]'),
        "Show disk space": (page.get_by_role("link", name="Disk space").click, "table >> nth=1"),
    }


def measure(address, run):
    times = {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        for name, (act, appears) in [*moves(page, run).items()] * REPEATS:
            began = time.perf_counter()
            act()
            page.wait_for_selector(appears)
            times.setdefault(name, []).append(time.perf_counter() - began)
    for name, seconds in times.items():
        print(f"| {name} | {statistics.median(seconds):.2f} s |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PIPEC_HOME"] = f"{folder}/.pipec"
        large_run = fill_store()
        command = [sys.executable, "-m", "pipec", "serve", "main.pipe", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                measure(server.stdout.readline().strip(), large_run)
            finally:
                server.terminate()

"""A real Dask scheduler and workers on loopback, started as the manual says."""

import json
import os
import subprocess
import sys

from distributed import Client

from driving import until

# One machine has one file system, so a worker is made blind to the run's folders instead.
BLIND = "import pipec_runtime.backends.dask.worker_agent as agent\nagent.sees = lambda folder: False\n"


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self._processes = []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().endswith("}"), 90)
        self.address = json.loads(file.read_text())["address"]
        self.options = {"executor": "dask", "scheduler": self.address}
        self.flags = ["--executor", "dask", "--scheduler", self.address]
        self.client = Client(self.address, set_as_default=False)

    def add_worker(self, name, blind=False, **environment):
        """A worker of one thread, which offers the resource `name` and has it as `$WORKER`."""
        options = ["--name", name, "--nthreads", "1", "--no-nanny", "--resources", f"{name}=1"]
        if blind:
            (self._folder / "blind.py").write_text(BLIND)
            options += ["--preload", self._folder / "blind.py"]
        return self._start("worker", self.address, *options, WORKER=name, **environment)

    def await_workers(self, *names):
        until(lambda: self.workers() >= set(names), 90)

    def workers(self):
        return {each["name"] for each in self.client.scheduler_info(-1)["workers"].values()}

    def leftovers(self):
        """The tasks, queues and plugins that runs have on the scheduler."""

        def names(dask_scheduler):
            plugins = [name for name in dask_scheduler.plugins if name.startswith("pipec")]
            return [*dask_scheduler.tasks, *dask_scheduler.extensions["queues"].queues, *plugins]

        return self.client.run_on_scheduler(names)

    def close(self):
        self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, *arguments, **environment):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self._folder / "dask.log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *loopback],
                cwd=self._folder,
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self._folder)} | environment,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process

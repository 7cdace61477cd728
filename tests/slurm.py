"""A real Slurm of one node, on loopback, with a key, ports and folders of its own. The benchmarks use it too."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "squeue", "scancel", "scontrol", "sinfo", "srun")
# Debian keeps the daemons off an ordinary user's PATH.
SEARCH = f"{os.environ['PATH']}:/usr/sbin"


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name, path=SEARCH)]


class Slurm:
    """Its partition `held` takes jobs and never starts them. A job is killed once it is over its memory."""

    def __init__(self, home):
        self.home = home
        self.conf = home / "slurm.conf"
        self._daemons = {}

    def __call__(self, *words):
        environment = os.environ | {"SLURM_CONF": str(self.conf)}
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=60).stdout.strip()

    def jobs(self, fields="%i"):
        return self("squeue", "--noheader", f"--format={fields}").splitlines()

    def empty(self):
        if jobs := self.jobs():
            self("scancel", *jobs)
            wait_for(lambda: not self.jobs())

    def start(self, name, *words):
        with open(self.home / f"{name}.log", "a") as log:
            self._daemons[name] = subprocess.Popen(
                [shutil.which(name, path=SEARCH), *words],
                env=os.environ | {"SLURM_CONF": str(self.conf)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.home,
            )

    def stop(self, name):
        daemon = self._daemons.pop(name)
        daemon.terminate()
        daemon.wait()

    def start_controller(self):
        self.start("slurmctld", "-D")
        wait_for(lambda: "UP" in self("scontrol", "ping"))


@contextmanager
def local_slurm(cpus=8):
    # A socket's path must be short, and munged wants every folder above it open to all.
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder, ExitStack() as running:
        home = Path(folder)
        home.chmod(0o755)
        slurm = Slurm(home)
        slurm.conf.write_text(_configuration(home, cpus))
        (home / "key").touch(0o600)
        (home / "key").write_bytes(os.urandom(128))
        running.callback(lambda: [slurm.stop(name) for name in reversed(list(slurm._daemons))])
        files = {"key-file": "key", "socket": "socket", "pid-file": "munge.pid", "seed-file": "seed"}
        slurm.start("munged", "--foreground", *(f"--{option}={home / name}" for option, name in files.items()))
        wait_for((home / "socket").exists)
        slurm.start_controller()
        slurm.start("slurmd", "-D", "-N", "node")
        wait_for(lambda: slurm("sinfo", "--noheader", "--partition=main", "--format=%t") == "idle")
        running.callback(slurm.empty)
        yield slurm


def wait_for(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > give_up:
            raise TimeoutError("Slurm did not get there in time")
        time.sleep(0.05)


def _configuration(home, cpus):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        controller_port, node_port = first.getsockname()[1], second.getsockname()[1]
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "pipec",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": controller_port,
        "SlurmdPort": node_port,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={home}/socket",
        **dict.fromkeys(("SlurmUser", "SlurmdUser"), getpass.getuser()),
        "StateSaveLocation": home / "state",
        "SlurmdSpoolDir": home / "spool",
        "SlurmctldPidFile": home / "controller.pid",
        "SlurmdPidFile": home / "node.pid",
        "MailProg": shutil.which("true"),
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "DefMemPerCPU": 400,
        "JobAcctGatherType": "jobacct_gather/linux",
        "JobAcctGatherParams": "OverMemoryKill",
        "JobAcctGatherFrequency": 1,
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
        "MessageTimeout": 3,
        "KillWait": 1,
        "ReturnToService": 2,
        "NodeName": f"node NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory={cpus * 1000}",
    }
    partitions = ["main Nodes=node Default=YES", "held Nodes=node State=DOWN"]
    return "".join(
        f"{name}={value}\n" for name, value in [*settings.items(), *(("PartitionName", x) for x in partitions)]
    )

import os
import socket
import threading

import pytest

import pipec
from driving import ROOT, fates, until
from pipec_runtime.backends.sockets import SocketWire
from pipec_runtime.channels.remote import BATCH_ITEMS, RemoteEnds, relay
from pipec_runtime.jobs.job import Cancelled, ChannelDropped, Failed, StepError, Succeeded

LOGS = ROOT / "samples" / "logs"


def test_steps_run_elsewhere_and_a_retry_keeps_the_executor(project):
    source = 'task Pid -> Int { python "import os; return os.getpid()" } pipeline Main -> Int { use Pid -> output }'
    assert project.run(source, executor="processes").outputs["value"] != os.getpid()
    assert pipec.retry("last", from_step="Pid").outputs["value"] != os.getpid()
    assert pipec.retry("last", from_step="Pid", executor="threads").outputs["value"] == os.getpid()


@pytest.mark.parametrize(("executor", "limit"), [("processes", ""), ("threads", "timeout 1m")])
def test_items_cross_between_workers_in_order(project, executor, limit):
    source = f"""
        task Emit -> chan<Int> {{ python "yield from range(9000)" {limit} }}
        task Twice(items: chan<Int>) -> stream<Int> {{ python "yield from (2 * n for n in items)" {limit} }}
        task All(items: stream<Int>) -> List<Int> {{ return items }}
        pipeline Main -> List<Int> {{ use Emit -> Twice use Twice -> All use All -> output }}
    """
    assert project.run(source, executor=executor).outputs == {"value": list(range(0, 18000, 2))}


def test_a_dead_sender_is_lost_and_never_a_short_list(project):
    source = '''
        task Emit -> chan<Int> { python """
            import os
            yield 1
            os._exit(3)
        """ }
        task Sum(items: chan<Int>) -> Int { python "return sum(items)" }
        pipeline Main -> Int { use Emit -> Sum use Sum -> output }
    '''
    run = project.run(source, executor="processes")
    assert (run.error.code, fates(run)) == ("worker_lost", {"Emit": "failed", "Sum": "cancelled"})


def test_a_stall_among_workers_is_reported(project):
    source = """
        task Emit -> chan<Int> { python "yield from range(20000)" }
        task Both(a: chan<Int>, b: chan<Int>) -> Int { python "return sum(a) + sum(b)" }
        pipeline Main -> Int { use Emit -> Both.a use Emit -> Both.b use Both -> output }
    """
    assert project.run(source, executor="processes").error.code == "channel_stalled"


def test_the_log_sample_gives_the_same_on_threads_and_in_processes(project):
    one, other = (
        pipec.run(LOGS / "logs.pipe", {"log": LOGS / "access.log"}, executor=name) for name in ("threads", "processes")
    )
    assert (one.outputs, fates(one)) == (other.outputs, fates(other))
    assert one.outputs["value"].endswith("Most failures in a row: 9\nUnreadable lines: 2")


@pytest.mark.parametrize("options", [{"executor": "fibres"}, {"executor": "threads", "scheduler": "tcp://127.0.0.1:1"}])
def test_faulty_options_are_refused(project, options):
    with pytest.raises(pipec.PipecError, match="--executor"):
        project.run("task A {} pipeline Main { use A }", **options)


class HeldHub:
    def __init__(self, fault=None):
        self.batches, self.released, self._fault = [], threading.Event(), fault

    def put(self, items, surely):
        self.batches.append(items)
        self.released.wait()
        if self._fault:
            raise self._fault


def sending_to(hub):
    ours, theirs = socket.socketpair()
    threading.Thread(target=relay, args=(hub, SocketWire(ours)), daemon=True).start()
    return RemoteEnds({"<output>": SocketWire(theirs)})


def test_a_lone_item_goes_at_once_and_the_next_ones_gather():
    ends = sending_to(hub := HeldHub())
    ends.put([-1], True)
    until(lambda: hub.batches)
    for number in range(BATCH_ITEMS):
        ends.put([number], True)
    hub.released.set()
    assert ends.conclude(Succeeded({})) == Succeeded({})
    assert hub.batches == [[-1], list(range(BATCH_ITEMS))]


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [(ChannelDropped(), Cancelled()), (StepError("step_failed", "full"), Failed("step_failed", "full"))],
)
def test_a_success_does_not_stand_if_its_items_were_not_taken(fault, outcome):
    ends = sending_to(hub := HeldHub(fault))
    ends.put([1], True)
    hub.released.set()
    assert ends.conclude(Succeeded({})) == outcome

"""How the scheduler treats nodes that channels join."""

import pytest

from pipec_runtime.jobs.job import Cancelled, Failed, Succeeded
from pipec_runtime.scheduler.messages import Leave, OpenChannels, Pull, Pulled, Stalled, Stop
from scheduling import Rehearsal, graph_of

SENT, READ, FAILURE = Succeeded({}), Succeeded({"value": 1}), Failed("step_failed", "no")
NODES = """
    task Emit -> chan<Int> { send 1 RETRY }
    task More -> chan<Int> { send 2 }
    task Read(items: chan<Int>) -> Int { return size(items) }
    map Pool(items: chan<Int>) -> List<Int> { concurrency 2 }
    task Half(n: Int) -> Int { return 6 / n }
    switch Gate(n: Int = 0) { case open when n > 0 }
    task Before {} task After {} task Other {}
"""
POOL = "use Emit -> Pool use Pool.item -> Half use Half -> Pool.end use Pool.done -> output"


def rehearse(project, body, retry="", result="", **options):
    source = f"{NODES.replace('RETRY', retry)} pipeline Main {result} {{ {body} }}"
    return Rehearsal(graph_of(project, source), **options)


def fates(run):
    return {name: row.reason or row.status for name, row in run.rows.items()}


def last(run, kind):
    return [order for order in run.orders if isinstance(order, kind)][-1]


def feed(run, *items, closed=False):
    for item in (*items, *[None] * closed):
        run.send(Pulled("Pool", last(run, Pull).group, item, closed=item is None))


def test_a_unit_waits_for_every_member_s_sources_then_holds_the_lane_as_one(project):
    run = rehearse(project, "use Emit -> Read use Before -> Read.after use Other", jobs=1)
    run.end("Before")
    assert list(run.running) == ["Emit", "Read"]
    run.end("Emit", SENT)
    assert (list(run.running), last(run, Leave).step) == (["Read"], "Emit")
    run.end("Read", READ)
    assert list(run.running) == ["Other"]


def test_no_result_counts_until_every_member_has_succeeded(project):
    run = rehearse(project, "use Emit -> Read use Read -> After")
    run.end("Read", READ)
    run.end("Emit", FAILURE)
    assert fates(run) == {"Emit": "failed", "Read": "cancelled", "After": "upstream_failed"}
    assert run.scheduler.ending.error.step == "Emit"


def test_the_error_route_of_the_member_that_failed_first_applies_also_after_a_crash(project):
    run = rehearse(project, "use Emit -> Read use Emit.error -> After")
    run.end("Emit", FAILURE)
    run.end("Read", FAILURE)
    run.restart()
    assert run.play().status == "completed"
    assert (run.started.count("Emit"), run.rows["Read"].status) == (1, "cancelled")


@pytest.mark.parametrize("crash", [False, True])
def test_a_retry_repeats_the_whole_unit(project, crash):
    run = rehearse(project, "use Emit -> Read", retry="retry 1 backoff 1m")
    run.end("Emit", FAILURE)
    run.end("Read", Cancelled())
    if crash:
        run.restart()
    assert (run.running, run.scheduler.next_deadline) == ({}, run.now + 60)
    run.skip_to_deadline()
    run.end("Emit", SENT)
    run.end("Read", READ)
    assert (run.scheduler.ending.status, run.rows["Read"].attempts) == ("completed", 2)


def test_a_crash_repeats_a_member_that_had_ended(project):
    run = rehearse(project, "use Emit -> Read")
    run.end("Emit", SENT)
    run.restart()
    assert list(run.running) == ["Emit", "Read"]


def test_a_skipped_sender_is_left_out_and_takes_only_a_reader_with_no_other(project):
    run = rehearse(project, "use Gate.open -> Emit use Emit -> Read use More -> Read")
    assert [(link.sender, link.reader) for link in last(run, OpenChannels).links] == [("More", "Read")]
    run = rehearse(project, "use Gate.open -> Emit use Emit -> Read")
    assert fates(run) == {"Gate": "completed", "Emit": "branch_not_taken", "Read": "branch_not_taken"}


@pytest.mark.parametrize("body", ["use Emit -> Read", "use Before use Emit -> Read"])
def test_a_stop_ends_a_running_or_queued_unit(project, body):
    run = rehearse(project, body)
    run.send(Stop("a test"))
    while run.running:
        run.end(next(iter(run.running)), Cancelled())
    assert run.scheduler.ending.status == "cancelled"
    assert {fates(run)["Emit"], fates(run)["Read"]} == {"run_stopped" if "Before" in body else "cancelled"}


def test_a_stall_fails_the_unit(project):
    run = rehearse(project, "use Emit -> Read")
    run.send(Stalled("Emit", last(run, OpenChannels).group, "stuck"))
    run.end("Read", FAILURE)
    run.end("Emit", Cancelled())
    assert (run.scheduler.ending.error.code, run.scheduler.ending.error.step) == ("channel_stalled", "Emit")


def test_a_pool_asks_for_an_item_only_when_it_has_room_and_keeps_their_order(project):
    run = rehearse(project, POOL, result="-> List<Int>", jobs=2)
    feed(run, 1, 2)
    assert (list(run.running), last(run, Pull).number) == (["Emit", "Pool[0]/Half", "Pool[1]/Half"], 1)
    run.end("Pool[1]/Half")
    run.end("Emit", SENT)
    feed(run, 3)
    run.end("Pool[0]/Half")
    feed(run, closed=True)
    assert run.play().outputs == {"value": [6, 3, 2]}


def test_a_failed_pass_ends_the_sender(project):
    run = rehearse(project, POOL, result="-> List<Int>")
    feed(run, 0)
    run.end("Pool[0]/Half")
    run.end("Emit", Cancelled())
    assert (run.scheduler.ending.error.step, fates(run)["Emit"]) == ("Pool[0]/Half", "cancelled")


def test_a_failed_sender_ends_the_pool_s_passes_and_a_retry_starts_them_afresh(project):
    run = rehearse(project, POOL, retry="retry 1", result="-> List<Int>")
    feed(run, 1, 2)
    run.end("Pool[0]/Half")
    run.end("Emit", FAILURE)
    run.end("Pool[1]/Half", Cancelled())
    run.skip_to_deadline()
    feed(run, 3, closed=True)
    run.end("Emit", SENT)
    assert run.play().outputs == {"value": [2]}
    assert "Pool[1]/Half" not in run.rows

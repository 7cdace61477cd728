from collections import Counter

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from pipec_runtime.jobs.job import Failed
from pipec_runtime.jobs.machine import Machine
from pipec_runtime.scheduler.messages import CountsDecided, ReturnCounts, Stop, TakeCounts
from scheduling import Rehearsal, graph_of

GB = 10**9
MACHINE = Machine(cores=4, memory=8 * GB, gpus=("3", "5"))


def rehearse(project, source, **options):
    return Rehearsal(graph_of(project, source), machine=MACHINE, **options)


def side_by_side(**needs):
    tasks = "".join(f"task {name} {{ needs {each} }}\n" for name, each in needs.items())
    return tasks + f"pipeline Main {{ parallel {{ {' '.join(f'use {name}' for name in needs)} }} }}"


def test_a_small_step_passes_one_that_waits_for_memory(project):
    run = rehearse(project, side_by_side(A="memory = 6GB", B="memory = 6GB", C="memory = 2GB"))
    assert list(run.running) == ["A", "C"]
    run.end("A")
    assert list(run.running) == ["C", "B"]


def test_an_endless_loop_of_small_steps_does_not_starve_a_large_one(project):
    source = """
        task Small {} task Large { needs cpus = 4 } task Gate {}
        pipeline Main { parallel { for x in lists.range(1000) { use Small } use Gate -> Large } }
    """
    run = rehearse(project, source)
    while "Gate" not in run.running:
        run.end(next(iter(run.running)))
    run.end("Gate")
    before = len(run.started)
    while "Large" not in run.running:
        run.end(next(iter(run.running)))
    assert len(run.started) - before <= MACHINE.cores + 1


def test_steps_that_wait_for_a_gpu_do_not_hold_up_another_loop(project):
    source = """
        task Train { needs gpus = 2 } task Count {}
        pipeline Main { parallel { for x in lists.range(1000) { use Train } for y in lists.range(50) { use Count } } }
    """
    run = rehearse(project, source)
    for _ in range(50):
        run.end(next(step for step in run.running if step.endswith("Count")))
    assert list(run.running) == ["x[0]/Train"]
    assert len(run.scheduler._engine.live) < 10


def test_a_request_for_more_than_there_is_gets_all_with_a_warning(project):
    run = rehearse(project, side_by_side(A="cpus = 9, memory = 1TB, gpus = 3", B="cpus = 1"))
    (job,) = run.running.values()
    assert (job.needs.cpus, job.needs.memory, job.gpus) == (4, 8 * GB, ("3", "5"))
    run.end("A")
    assert all(word in run.rows["A"].note for word in ("--jobs", "--max-memory", "CUDA_VISIBLE_DEVICES"))
    assert run.rows["B"].note is None


def test_the_steps_that_channels_join_have_their_own_gpus(project):
    source = """
        task Send -> chan<Int> { shell "seq 3" needs gpus = 1, memory = 3GB }
        task Read(ns: chan<Int>) { shell "cat" needs gpus = 1, memory = 3GB }
        task Other { needs memory = 3GB }
        pipeline Main { parallel { use Send -> Read use Other } }
    """
    assert {step: job.gpus for step, job in rehearse(project, source).running.items()} == {
        "Send": ("3",),
        "Read": ("5",),
    }


def test_a_step_that_waits_for_a_count_gives_up_the_lane_and_can_be_stopped(project):
    run = rehearse(project, "task A { needs db = 1 } task B {} pipeline Main { use A use B }", resources={"db": 1})
    assert not run.running
    run.send(CountsDecided(run.orders[0].number, "waits for `db`"))
    assert list(run.running) == ["B"] and (run.rows["A"].status, run.rows["A"].note) == ("waiting", "waits for `db`")
    run.send(Stop("a test", "A"))
    assert run.orders[-1] == ReturnCounts("A") and run.rows["A"].note is None


def test_a_resumed_call_starts_nothing_until_it_has_its_counts_again(project):
    source = "task A {} pipeline Inner { use A } task C { call Inner needs db = 1 } pipeline Main { use C }"
    run = rehearse(project, source, resources={"db": 1})
    run.send(CountsDecided(run.orders[-1].number))
    assert list(run.running) == ["C/A"]
    run.restart()
    assert not run.running and run.scheduler.needs_a_process
    run.send(CountsDecided(run.orders[-1].number))
    assert list(run.running) == ["C/A"]


LIMITS = {"db": 2, "api": 3}
ANY_WORK = """
    type Ask { cpus: Int, memory: Int, gpus: Int, db: Int, api: Int }
    task Work(a: Ask) { needs cpus = a.cpus, memory = a.memory * 1GB, gpus = a.gpus, db = a.db, api = a.api retry 1 }
    pipeline Inner(asks: List<Ask>) { parallel for a in asks { use Work(a) } }
    task Covered(asks: List<Ask>) { call Inner needs db = 2, api = 3 }
    pipeline Main(wide: List<Ask>, lane: List<Ask>, inside: List<Ask>) {
        parallel { use Inner(wide) use Covered(inside) }
        for a in lane { use Work(a) }
    }
"""
AMOUNTS = {"cpus": (1, 5), "memory": (1, 9), "gpus": (0, 3), "db": (0, 2), "api": (0, 3)}
ASKS = st.lists(st.fixed_dictionaries({name: st.integers(*span) for name, span in AMOUNTS.items()}), max_size=6)


def test_whatever_steps_need_all_finish_and_no_limit_is_passed(project):
    graph = graph_of(project, ANY_WORK)

    @settings(max_examples=60, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.fixed_dictionaries({"wide": ASKS, "lane": ASKS, "inside": ASKS}), st.randoms(use_true_random=False))
    def check(inputs, random):
        run = Rehearsal(graph, inputs, machine=MACHINE, resources=LIMITS)
        asked, held, told, may_crash = {}, {}, [], True
        while run.scheduler.ending is None:
            for order in run.orders:
                asked.pop(order.step, None), held.pop(order.step, None)
                asked |= {order.step: order} if isinstance(order, TakeCounts) else {}
            run.orders.clear()
            needs = [job.needs for job in run.running.values()]
            gpus = [gpu for job in run.running.values() for gpu in job.gpus]
            assert sum(each.cpus for each in needs) <= 4 and sum(each.memory for each in needs) <= 8 * GB
            assert len(set(gpus)) == len(gpus) == sum(each.gpus for each in needs)
            assert sum((Counter(each.counts) for each in needs), Counter()) <= Counter(LIMITS)
            free = Counter(LIMITS) - sum(map(Counter, held.values()), Counter())
            fitting = [order for order in asked.values() if Counter(order.counts) <= free]
            untold = [order for order in asked.values() if order not in fitting and order not in told]
            move = random.choice([*run.running, *fitting, *untold] or [None])
            if may_crash and random.randrange(30) == 29:
                asked, held, told, may_crash = {}, {}, [], False
                run.restart()
            elif move is None:
                assert run.scheduler.next_deadline is not None, "nothing can move"
                run.skip_to_deadline()
            elif move in fitting:
                held[move.step] = asked.pop(move.step).counts
                run.send(CountsDecided(move.number))
            elif move in untold:
                told.append(move)
                run.send(CountsDecided(move.number, "waits"))
            else:
                fails = run.running[move].attempt == 1 and random.randrange(5) == 4
                run.end(move, Failed("step_failed", "once") if fails else None)
        assert run.scheduler.ending.status == "completed"
        assert len(set(run.started)) == sum(map(len, inputs.values()))

    check()

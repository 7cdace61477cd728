from driving import here
from pipec_runtime.history.pages import passes_page
from pipec_runtime.history.passes import PassQuery
from pipec_runtime.store.runs import find_run


def passes(loop, **query):
    with here().store() as store:
        return passes_page(store, find_run(store, "last"), loop, PassQuery(**{"offset": 0, "limit": 100} | query))


def test_passes_that_a_failure_cut_short_are_not_completed(project):
    run = project.run(
        """
        map Each(numbers: List<Int>) -> List<Int> { concurrency 4 }
        task Work(n: Int) -> Int { python "import time; 1 / (n - 9); time.sleep(0.02); return n" }
        task Keep(n: Int) -> Int { return n }
        pipeline Main(numbers: List<Int>) { use input -> Each
            use Each.item -> Work use Work -> Keep use Keep -> Each.end }
        """,
        {"numbers": list(range(20))},
        jobs=4,
    )
    whole = {step.id.partition("/")[0] for step in run.steps if (step.node, step.status) == ("Keep", "completed")}
    assert {each.id for each in passes("Each", status="completed").passes} == whole
    assert passes("Each", status="cancelled").total == passes("Each").total - len(whole) - 1 > 0
    page = passes("Each", near="Each[9]", limit=4)
    assert (page.offset, page.passes[1].status) == (8, "failed") and page.passes[1].ended_at >= page.passes[
        1
    ].started_at


def test_passes_are_named_by_their_keys_in_the_order_of_their_items(project):
    project.run("""
        task Divide(n: Int) -> Int { return 6 / (n - 3) }
        pipeline Main { for s in ["z", "a/b", "10"] key s { use Divide(size(s)) let problem = Divide.error } }
    """)
    found = [(each.id, each.key, each.number, each.handled) for each in passes("s").passes]
    assert found == [("s[z]", "z", 0, False), ("s[a%2Fb]", "a/b", 1, True), ("s[10]", "10", 2, False)]
    assert passes("s", search="A/").passes == passes("s", status="failed").passes == passes("s").passes[1:2]

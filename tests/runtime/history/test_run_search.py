import time
from datetime import date, timedelta

import pipec
from driving import here
from pipec_runtime.history.run_search import RunQuery, find_runs, inputs_preview, latest_runs

SOURCE = """
    type Unit { sample_id: Text }
    task A {}
    pipeline Main(n: Int, units: List<Unit>, sheet: File? = null, dry: Bool = false) { use A }
"""


def test_runs_are_found_by_id_input_date_and_file(project):
    first = project.run(SOURCE, {"n": 1, "units": [{"sample_id": "Pé1"}], "sheet": "main.pipe"}).run_id
    between = time.time()
    second = project.run(None, {"n": 11, "units": [{"sample_id": "Pé11"}, {"sample_id": "5%"}], "dry": True}).run_id
    twin = pipec.run(project.write("twin.pipe", "task A {} pipeline Main { use A }")).run_id
    with here().store() as store:

        def found(**query):
            runs, total = find_runs(store, RunQuery(**query), 0, 10)
            assert total == len(runs)
            return [run.id for run in runs]

        assert found(search="pé1") == [second, first] and found(search=twin) == [twin]
        assert found(search="n=1") == found(search="sample_id=Pé1") == found(search="sheet=main.pipe") == [first]
        assert found(search="main dry=true") == found(search="%") == [second]
        assert found(until=between) == [first] and found(since=between, file="./main.pipe") == [second]
        assert found(kept=True) == found(status="interrupted") == []
        (run,), total = find_runs(store, RunQuery(status="completed"), 2, 1)
        assert (total, inputs_preview(store, run)) == (3, "n=1 units=[1 item] sheet=main.pipe dry=false")
        assert sorted(run.id for runs in latest_runs(store, 1).values() for run in runs) == [second, twin]


def test_runs_are_listed_since_a_date_or_a_timedelta(project):
    project.run("task One -> Int { return 1 }\npipeline Main { use One }")
    given = timedelta(hours=1), timedelta(0), date(2020, 1, 1), date(8000, 1, 1)
    assert [len(pipec.runs(since=each)) for each in given] == [1, 0, 1, 0]

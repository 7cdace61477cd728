import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

import pipec
from driving import fates, here
from pipec.api.compile import compile_file
from pipec.api.run import start
from pipec_runtime.cache.eviction import cache_entries, trim_cache
from pipec_runtime.files.identity import Identities
from pipec_runtime.options import Options
from pipec_runtime.store import Store

FILES = """
    task Make(seed: File) -> Dir { shell 'mkdir -p "$out/deep"; cp "$seed" "$out/deep/x"' cache }
    task Show(made: Dir) -> Text { shell 'cat "$made/deep/x"; EDIT' }
    pipeline Main(seed: File) -> Text { use input -> Make use Make -> Show use Show -> output }
"""
CONTROL = """
    state total: Int = 0
    task Items(n: Int) -> List<Int> { shell 'echo "[1, 2, $n]"' }
    map Each(items: List<Int>) -> List<Int> {}
    switch Size(n: Int) { case big when n > 2 }
    task Big(n: Int) -> Int { call Twice with n = n + 1 }
    task Small(n: Int) -> Int { return n  set state.total = state.total + n }
    task Double(n: Int) -> Int { python "return n * 2" }
    pipeline Twice(n: Int) -> Int { use input -> Double use Double -> output }
    while Grow(all: List<Int>) { condition size(all) < 5 }
    task Add(all: List<Int>) -> List<Int> { return all + [state.total] }
    pipeline Main(n: Int = 3) -> List<Int> {
        use input -> Items use Items -> Each use Each.item -> Size use Size.big -> Big use Size.otherwise -> Small
        use Big -> Each.end use Small -> Each.end use Each.done -> Grow use Grow.start -> Add use Add -> Grow.end
        use Grow.done -> output
    }
"""


def reused(run):
    assert run.status == "completed", run.error
    return {step.id for step in run.steps if step.reused}


@pytest.fixture
def foreseen(command):
    def ask(*arguments):
        steps = command("run", "main.pipe", "--dry-run", "--json", *arguments).json["steps"]
        return {step["id"]: (step["plan"], step["why"]) for step in steps}

    return ask


@pytest.fixture
def seed(project):
    return {"seed": project.write("seed.txt", "one")}


def test_the_cache_outlives_runs_and_edits_in_place(project, seed):
    project.run(FILES.replace("EDIT", 'echo spoilt > "$made/deep/x"'), seed)
    for _ in range(2):
        shutil.rmtree(project / ".pipec/runs")
        run = project.run(None, seed)
        assert (reused(run), run.outputs) == ({"Make"}, {"value": "one"})


@pytest.mark.parametrize("victim", ["files/out/deep/x", "result"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("two\n")])
def test_a_damaged_entry_is_made_again(project, seed, victim, harm):
    project.run(FILES.replace("EDIT", "true"), seed)
    harm(next((project / ".pipec/cache").iterdir()) / victim)
    run = project.run(None, seed)
    assert (reused(run), run.outputs) == (set(), {"value": "one"})
    assert reused(project.run(None, seed)) == {"Make"}


def test_no_cache_does_the_work_again_and_replaces_the_entry(project):
    source = 'task Count -> Int { shell "echo >> log; wc -l < log" cache } pipeline Main -> Int { use Count -> output }'
    compiled = compile_file(project.write("main.pipe", source), None)
    runs = [start(here(), compiled, {}, Options(no_cache=no_cache)) for no_cache in (False, True, False)]
    assert [run.outputs["value"] for run in runs] == [1, 2, 2]


def test_trimming_spares_what_was_used_lately(project, seed):
    project.run(FILES.replace("EDIT", "true"), seed)
    store = Store(project / ".pipec")
    assert trim_cache(store, 3600) == (0, 0)
    entries, freed = trim_cache(store, None)
    assert entries == 1 and freed > 0 and not cache_entries(store.work_folders())


def test_a_result_outside_the_store_is_verified(project):
    source = """
        task Make -> File { python "open('made', 'w').write('x'); return 'made'" cache }
        pipeline Main { use Make }
    """
    project.run(source)
    assert reused(project.run()) == {"Make"}
    project.write("made", "other")
    assert reused(project.run()) == set()


def test_paths_passed_on_follow_their_input(project):
    source = """
        task Find(dir: Dir) -> List<File> { stage GlobStage with dir, pattern = "*" cache }
        pipeline Main(dir: Dir) -> List<File> { use input -> Find use Find -> output }
    """
    project.write("old/data/a", "a")
    moved = project.write("new/data/a", "a")
    project.run(source, {"dir": "old/data"})
    run = project.run(None, {"dir": "new/data"})
    assert (reused(run), run.outputs) == ({"Find"}, {"value": [str(moved)]})


@pytest.mark.parametrize(("type", "result"), [("File", "sheet.parent / 'reads'"), ("Text", "f'{sheet.parent}/reads'")])
@pytest.mark.parametrize("reuse", [None, "last"])
def test_what_lay_beside_an_input_does_not_stand_in_for_what_lies_beside_its_twin(project, type, result, reuse):
    source = f"""
        task Read(sheet: File) -> {type} {{ python "return {result}" {"" if reuse else "cache"} }}
        pipeline Main(sheet: File) -> {type} {{ use input -> Read use Read -> output }}
    """
    for name in ("a/sheet", "a/reads", "b/sheet", "b/reads"):
        project.write(name, "same")
    project.run(source, {"sheet": "a/sheet"})
    assert reused(project.run(None, {"sheet": "a/sheet"}, reuse=reuse)) == {"Read"}
    assert project.run(None, {"sheet": "b/sheet"}, reuse=reuse).outputs == {"value": str(project / "b/reads")}


@pytest.mark.parametrize("how", [{}, {"reuse": "last"}, {"reuse": "last", "only": "List"}])
def test_a_file_s_companions_go_with_it(project, how):
    source = f"""
        task Index -> File {{ shell 'touch "$out" "$out.fa.bwt" "$PIPEC_STEP_DIR/scratch"' {"" if how else "cache"} }}
        task List(ref: File) -> Text {{ shell 'cd "$(dirname "$ref")"; echo *; : EDIT' }}
        pipeline Main -> Text {{ use Index -> List use List -> output }}
    """
    project.run(source)
    assert project.run(source.replace("EDIT", ""), **how).outputs == {"value": "out out.fa.bwt"}


def test_a_folder_named_in_an_argument_counts_without_the_store(project):
    project.run(
        'task Find -> List<File> { stage GlobStage with dir = ".", pattern = "*" cache } pipeline Main { use Find }'
    )
    assert reused(project.run()) == {"Find"}
    project.write("new", "")
    assert reused(project.run()) == set()


def test_a_pipe_is_never_read_for_its_digest(project):
    os.mkfifo("pipe")
    source = 'task T(f: File) { shell "true" cache } pipeline Main(f: File) { use input -> T }'
    assert [reused(project.run(source, {"f": "pipe"})) for _ in range(2)] == [set(), set()]


@pytest.mark.parametrize(
    ("file", "old", "new", "why"),
    [
        ("lib/deep.py", "1", "2", "the module lib/deep.py changed"),
        ("main.pipe", "+ 0", "+ 1", "its Python code changed at main.pipe:6"),
        ("main.pipe", "n: Int }", "n: Int, m: Int? }", "its declaration (main.pipe:3), or a type in it, changed"),
        ("main.pipe", "= 5", "= 6", "`state.base` changed"),
        ("say.sh", "hello", "bye", "its script changed at say.sh:2"),
        ("lib/deep.py", "1", "1  # a comment", None),
        ("main.pipe", "cache", "cache retry 2", None),
    ],
)
def test_a_dry_run_names_the_change(project, foreseen, file, old, new, why):
    project.write("lib/__init__.py", "from .deep import N")
    project.write("lib/deep.py", "N = 1")
    project.write("say.sh", "true\necho hello")
    project.run('''
        type Box { n: Int }
        state base: Int = 5
        task Pack -> Box {
            python """
                import lib
                return {"n": lib.N + base + 0}
            """ with base = state.base
            cache
        }
        task Say { shell from "say.sh" cache }
        pipeline Main { use Pack use Say }
    ''')
    (project / file).write_text((project / file).read_text().replace(old, new))
    assert [said for plan, said in foreseen().values() if plan != "reuse"] == ([why] if why else [])
    assert len(os.listdir(".pipec/runs")) == 1


def test_a_dry_run_foresees_the_reuse_of_loops_switches_calls_and_state(project, foreseen):
    first = project.run(CONTROL)
    plans = foreseen("--reuse", "last")
    again = project.run(reuse="last")
    assert again.outputs == first.outputs == {"value": [1, 2, 8, 3, 3]}
    assert list(plans) == [step.id for step in again.steps if step.status == "completed"]
    assert {step for step, (plan, _) in plans.items() if plan == "reuse"} == reused(again)
    assert len(reused(again)) == 6


def test_a_dry_run_stops_following_at_a_result_to_come(project, foreseen):
    project.write("main.pipe", CONTROL)
    plans = foreseen()
    assert (plans["Items"][0], plans["Each/Big/Double"][0]) == ("run", "unknown")
    assert not (project / ".pipec").exists()
    project.run()
    project.write("main.pipe", CONTROL.replace("n * 2", "n * 3"))
    plans = foreseen("--reuse", "last")
    assert [plans[step][0] for step in ("Each[1]/Small", "Each[2]/Big/Double", "Grow/Add")] == [
        "reuse",
        "run",
        "unknown",
    ]


def test_work_bars_reuse_of_what_is_ordered_after_it_but_not_the_cache(project):
    source = """
        task A { shell "echo 1" } task B { shell "echo b" } task C { shell "echo c" cache }
        pipeline Main { use A -> B use A -> C }
    """
    project.run(source)
    assert reused(project.run(source.replace("echo 1", "echo 2"), reuse="last")) == {"C"}
    assert reused(project.run(only="C")) == set()


def test_retrying_from_a_call_bars_the_cache_inside_it(project):
    project.run("""
        task Work { shell "echo x >> log" cache } pipeline Inner { use Work }
        task Outer { call Inner } pipeline Main { use Outer }
    """)
    assert project.command("retry", "last", "--from", "Outer").returncode == 0
    assert project.lines("log") == ["x", "x"]


def test_only_copies_what_it_takes_from_another_run(project, seed):
    first = project.run(FILES.replace("EDIT", 'echo spoilt > "$made/deep/x"'), seed, until="Make")
    assert (first.outputs, fates(first)["Show"]) == ({}, "not_selected")
    for _ in range(2):
        assert project.run(only="Show", reuse=first.run_id).outputs == {"value": "one"}


def test_only_a_loop_takes_values_for_its_body_and_a_switch_still_decides(project):
    source = """
        task K -> Int { return 1 }
        switch Go(n: Int) { case yes when n > 0 }
        task Items(n: Int) -> List<Int> { return [n] }
        map Each(items: List<Int>) -> List<Int> {}
        task Add(item: Int, k: Int) -> Int { return item + k }
        pipeline Main(n: Int) -> List<Int>? {
            use input -> Go use Go.yes -> Items use Items -> Each use Each.item -> Add.item use K -> Add.k
            use Add -> Each.end use Each.done -> output
        }
    """
    assert project.run(source, {"Each.items": [1, 2], "Add.k": 10}, only="Each").outputs == {"value": [11, 12]}
    run = project.run(None, {"n": 0, "Add.k": 10}, only=["Go", "Items", "Each"])
    assert fates(run)["Each"] == "branch_not_taken"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"until": "Itmes"}, "did you mean `Items`"),
        ({"only": "Small"}, "-i Each.items=VALUE"),
        ({"only": "Each"}, "-i Each.items=VALUE"),
        ({"only": "Each", "inputs": {"Each.items": "x"}}, "`Each.items`"),
        ({"until": "Each", "inputs": {"Each.items": [1]}}, "not cut off"),
        ({"reuse": "last"}, "no run"),
        ({"sync": "most"}, "`normal` or `full`"),
    ],
)
def test_refusals(project, options, words):
    with pytest.raises(pipec.PipecError, match=words):
        project.run(CONTROL, **options)
    assert not (project / ".pipec").exists()


def test_a_question_is_asked_again_and_the_run_goes_on_reusing_after_it(project, foreseen):
    source = """
        task Ask -> Int { ask "How many?" }
        task Work(n: Int) { shell "echo $n >> log" }
        pipeline Main { use Ask -> Work }
    """
    project.run(source)
    pipec.answer("last", value=2)
    assert foreseen("--reuse", "last")["Work"] == ("unknown", "it reads a result of `Ask`")
    assert project.run(reuse="last").status == "waiting"
    assert reused(pipec.answer("last", value=2)) == {"Work"} and project.lines("log") == ["2"]


def test_a_stop_does_not_wait_for_a_digest(project, monkeypatch):
    seed = {"seed": project.write("large.txt", "x" * 2**20)}
    may_end = threading.Event()

    def endless(identities, *_):
        identities.spend(2**20)
        os.kill(os.getpid(), signal.SIGTERM)
        may_end.wait()
        raise OSError

    monkeypatch.setattr(Identities, "of", endless)
    run = project.run(FILES, seed)
    may_end.set()
    assert (run.status, fates(run)["Make"]) == ("cancelled", "cancelled")


def test_a_step_that_puts_an_index_beside_its_input_is_reused_only_where_the_index_is(project):
    source = """
        task Make -> File { shell 'echo a >"$out"; echo b >"$out.own"' cache }
        task Pass(file: File) -> File { python "return file" cache }
        task Index(file: File) -> File { python "file.with_suffix('.index').write_text('c'); return file" cache }
        task Read(file: File) -> Text { shell 'cat "$file.own" "$file.index"' }
        pipeline Main -> Text { use Make -> Pass use Pass -> Index use Index -> Read use Read -> output }
    """
    project.run(source)
    again = project.run()
    assert again.outputs == {"value": "b\nc"}
    assert [step.id for step in again.steps if step.reused] == ["Make", "Pass"]

"""Arguments and loops in a run that is retried, resumed, reused or only partly run."""

import pytest

import pipec
from driving import fates, here
from pipec.api.history import show_run

NOTE = (
    """task Note(word: Text) -> Text { python "print(word, file=open('log', 'a'), flush=True); return word + '.'" }"""
)
NESTED = f"""
    {NOTE}
    pipeline Main(words: List<Text> = ["a", "b"]) -> (all: List<Text>, last: Text) {{
        use Note("base") as Base
        for w in words key w {{
            use Note(w) as First
            let both = First + Base
            if w != "b" {{ use Note(both) as Second }}
        }}
        use Note(Second.join("")) as Last
        return {{"all": First, "last": Last}}
    }}
"""


def worked(project):
    """What has been noted since the last look."""
    words = project.lines("log")
    (project / "log").unlink(missing_ok=True)
    return words


@pytest.fixture
def first(project):
    run = project.run(NESTED)
    assert worked(project) == ["base", "a", "a.base.", "b", "a.base.."]
    return run


@pytest.mark.parametrize(
    ("step", "again"),
    [
        ("w[b]/First", ["b", "a.base.."]),
        ("First", ["a", "a.base.", "b", "a.base.."]),
        ("Base", ["base", "a.base.", "a.base.."]),
    ],
)
def test_a_retry_repeats_only_what_reads_the_step(project, first, step, again):
    assert pipec.retry(first.run_id, from_step=step).outputs == first.outputs
    assert worked(project) == again
    pipec.retry(first.run_id, from_step="Last")
    assert worked(project) == ["a.base.."]


def test_reuse_follows_keys(project, first):
    project.run(inputs={"words": ["a", "new", "b"]}, reuse="last")
    assert worked(project) == ["new", "new.base.", "a.base..new.base.."]


def test_until_a_node_inside_a_loop(project):
    run = project.run(NESTED, until="First")
    assert (run.outputs, worked(project)) == ({"all": ["a.", "b."]}, ["a", "b"])
    assert fates(run)["Base"] == fates(run)["w[a]/Second"] == "not_selected"


def test_only_a_node_inside_a_loop_takes_each_pass_s_values_from_another_run(project, first):
    run = project.run(inputs={"words": ["b", "new", "a"]}, only="Second", reuse="last")
    assert (run.status, run.outputs, worked(project)) == ("completed", {}, ["a.base."])
    assert [fates(run)[f"w[{word}]/Second"] for word in ("b", "new")] == ["branch_not_taken", "not_selected"]


@pytest.mark.parametrize("flag", ["until", "only"])
def test_a_bad_item_does_not_stop_a_partial_run(project, flag):
    source = """
        task Share(n: Int) -> Int { return 6 / n } task Next(n: Int) -> Int { return n }
        pipeline Main -> (good: List<Int>, bad: List<Text>) {
            for n in [0, 2] { use Share(n) use Next(Share) let failed = Share.error.step let late = Next.error }
            return {"good": Share, "bad": failed}
        }
    """
    run = project.run(source, **{flag: "Share"})
    assert (run.status, run.outputs) == ("completed", {"good": [3], "bad": ["n[0]/Share"]})
    assert fates(run)["n[1]/Next"] == fates(run)["n[1]/late"] == "not_selected"


def test_a_key_reads_the_index_of_its_own_loop(project):
    run = project.run("""
        pipeline Main {
            for row in [["a", "a"]] key loop.index + 1 { for w in row key w + string(loop.index) { let x = w } }
        }
    """)
    assert list(fates(run))[-2:] == ["row[1]/w[a0]/x", "row[1]/w[a1]/x"]


def test_only_a_reader_of_a_list(project, first):
    assert project.run(only="Last", reuse="last").outputs == {"last": first.outputs["last"]}
    assert project.run(inputs={"Last.word": "typed"}, only="Last").outputs == {"last": "typed."}
    with pytest.raises(pipec.PipecError, match=r"cut off from `(First|Base)`"):
        project.run(only="Second")


def test_until_a_node_inside_a_map_gives_no_list(project):
    source = f"""
        {NOTE} map Each(words: List<Text> = ["a"]) -> List<Text> {{}} task Next(word: Text) -> Text {{ return word }}
        pipeline Main -> List<Text> {{
            use Each.item -> Note use Note -> Next use Next -> Each.end use Each.done -> output
        }}
    """
    run = project.run(source, until="Note")
    assert (run.outputs, worked(project), fates(run)["Each[0]/Next"]) == ({}, ["a"], "not_selected")


def test_a_constant_is_in_the_key_of_its_readers_alone(project):
    source = """
        let rate = RATE
        task Reads -> Int { return rate cache } task Other -> Int { return 1 cache }
        pipeline Main -> Int { use Reads use Other return Reads }
    """
    project.run(source.replace("RATE", "1"))
    run = project.run(source.replace("RATE", "2"))
    assert (run.outputs, {step.id: step.reused for step in run.steps}) == (
        {"value": 2},
        {"Reads": False, "Other": True},
    )


def test_a_resumed_loop_keeps_its_list_though_a_file_has_changed(project):
    source = """
        task Go -> Bool { ask "go?" }
        pipeline Main(f: File) -> List<Int> { for i in lists.range(f.bytes()) { use Go let y = i } return y }
    """
    run = project.run(source, {"f": project.write("f", "")})
    project.write("f", "longer")
    assert pipec.answer(run.run_id, value=True).outputs == {"value": [0]}


def test_steps_that_a_stop_skipped_are_pending_once_the_run_goes_on(project):
    source = """
        task Go -> Bool { ask "go?" } task Next(b: Bool) {}
        pipeline Main { use Go for b in [Go] { use Next(b) } use Next(Go) as Last }
    """
    run_id = project.run(source).run_id
    assert fates(pipec.stop(run_id))["Last"] == "run_stopped"
    assert fates(pipec.resume(run_id)) == {"Go": "waiting", "b": "pending", "Last": "pending"}


def test_a_killed_run_s_steps_are_interrupted(project):
    project.write("main.pipe", "task Die { shell 'kill -9 $PPID' } pipeline Main { for x in [1] { use Die } }")
    project.command("run", "main.pipe")
    assert fates(show_run(here(), "last")) == {"x": "interrupted", "x[0]/Die": "interrupted"}


def test_each_try_is_recorded(project):
    project.run("""task A { python "print('no'); 1 / 0" retry 2 backoff 1ms } pipeline Main { use A }""")
    tries = show_run(here(), "last").steps[0].tries
    assert [(each.attempt, each.error.code) for each in tries] == [(number, "step_failed") for number in (1, 2, 3)]
    assert len({each.log for each in tries}) == 3


@pytest.mark.parametrize("size", [400, 5000])
def test_a_value_that_passes_share_is_stored_once(project, size):
    source = """
        task Pick(i: Int, table: List<Int>) -> Int { return table[i] }
        pipeline Main(table: List<Int>?) { for i in lists.range(200) { let same = table ?? [] use Pick(i, same) } }
    """
    project.run(source, {"table": [123456] * size})
    with here().store() as store:
        ((stored,),) = store.query(
            "SELECT total(length(row)) + (SELECT total(length(value)) FROM large_values) FROM steps"
        )
    assert stored < 400 * 400 + size * 7 * 4
    assert show_run(here(), "last").steps[-1].arguments["table"] == [123456] * size

"""`temp` files go as soon as they are used, and are made again only for a step that must read them."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import pipec
from disks import reused

TASKS = """
    task Make(id: Text = "a") -> (data: File = id + ".raw") {
        shell 'echo "make $id" >> log; { echo "$id"; cat salt 2>/dev/null || true; } > "$data"' temp cache
    }
    task Trim(data: File) -> (data2: File = data.stem() + ".trim") {
        shell 'echo trim >> log; cat "$data" > "$data2"' temp cache
    }
    task Read(data: File, n: Int = 0) -> Text { shell 'echo "read $n" >> log; [ ! -e broken ]; xargs < "$data"' cache }
    task Left -> Text { shell 'find .pipec/runs -name "*.raw" -o -name "*.trim" | sed "s|.*/||" | sort | xargs' }
"""
CHAIN = "pipeline Main(n: Int = 0) -> Text { use Make use Trim(Make) use Read(Trim, n) return Read }"


@pytest.fixture
def run(project):
    """Gives the run, and what really ran in it."""

    def start(pipeline=None, options=(), **inputs):
        (project / "log").unlink(missing_ok=True)
        return project.run(pipeline and TASKS + pipeline, inputs, **dict(options)), project.lines("log")

    return start


def left():
    found = filter(os.path.exists, Path(".pipec").rglob("*"))
    return sorted(path.name for path in found if path.suffix in (".raw", ".trim", ".temp"))


@pytest.mark.parametrize("options", [{}, {"reuse": "last", "no_cache": True}])
def test_a_chain_is_made_again_only_when_its_reader_must_run(run, options):
    assert run(CHAIN)[1] == ["make a", "trim", "read 0"] and not left()
    again, log = run(None, options)
    assert (reused(again), log) == ({"Make", "Trim", "Read"}, [])
    again, log = run(None, options, n=1)
    assert (again.outputs, reused(again), log) == ({"value": "a"}, set(), ["make a", "trim", "read 1"])
    assert [step.attempts for step in again.steps] == [1, 1, 1] and not left()


def test_a_file_goes_before_the_run_ends(run):
    main = """pipeline Main -> Text {
        use Make use Trim(Make) use Trim.ok -> Left.after use Read(Trim) use Left.ok -> Read.after return Left
    }"""
    assert run(main)[0].outputs == {"value": "a.trim"}


@pytest.mark.parametrize(
    ("passer", "type", "reader"),
    [
        ("return data", "File", 'cat "$given"'),
        ('template "cat {{ data }}"', "Text", "$given"),
        ("""shell 'ln -s "$data" "$out"'""", "File", 'cat "$given"'),
        ("""shell 'ln -s "$data" "$out"' isolated""", "File", 'cat "$given"'),
        ("""shell 'echo "$data" > "$out"'""", "File", 'cat "$(cat "$given")"'),
    ],
)
def test_whatever_passes_a_file_on_adds_its_readers(run, passer, type, reader):
    main = f"""
        task Pass(data: File) -> {type} {{ {passer} }} task Use(given: {type}) -> Text {{ shell '{reader}' }}
        pipeline Main -> Text {{ use Make use Pass(Make) use Use(Pass) return Use }}
    """
    for _ in range(2):
        ended, log = run(main)
        assert (ended.outputs, log, left()) == ({"value": "a"}, ["make a"], [])
    assert pipec.retry("last", from_step="Use").outputs == {"value": "a"} and not left()


LOOPS = """
    pipeline Sample(id: Text) -> File { use Make(id) use Trim(Make) return Trim }
    task Merge(all: List<File>, n: Int) -> Text { shell 'echo merge >> log; cat "${all[@]}" | xargs' cache }
    task Tell(text: Text) { shell 'echo tell >> log' }
    pipeline Main(n: Int = 0) -> Text {
        parallel for id in ["a", "b"] key id {
            use Sample(id)
            let sized = {"file": Sample, "bytes": Sample.bytes()}
            use Read(sized.file, sized.bytes)
            use Tell(Read)
        }
        use Merge(sized.map(each, each.file), n)
        return Merge
    }
"""


def test_files_leave_loops_and_calls_and_making_them_again_repeats_nothing_else(run):
    options = {"pipeline": "Main", "jobs": 1}
    assert run(LOOPS, options)[0].outputs == {"value": "a b"} and not left()
    assert run(None, options)[1] == ["tell", "tell"]
    again, log = run(None, options, n=1)
    assert again.outputs == {"value": "a b"} and not left()
    assert log == ["tell", "tell", "make a", "trim", "make b", "trim", "merge"]


def test_only_the_samples_under_way_are_on_disk(run):
    main = """pipeline Main -> List<Text> {
        parallel for id in ["a", "b", "c"] {
            use Make(id) use Left use Make.ok -> Left.after use Read(Make) use Left.ok -> Read.after
        }
        return Left
    }"""
    assert run(main, {"jobs": 1})[0].outputs == {"value": ["a.raw", "b.raw", "c.raw"]}


@pytest.mark.parametrize("use", ['for id in ["a"] { use Make(id) use Read(Make, n) }', "use Sample(n)"])
def test_a_pass_or_call_makes_its_files_again_while_other_steps_work(run, use):
    main = f"""
        task Await {{ shell 'until grep -q read log; do sleep 0.01; done' timeout 20s }}
        pipeline Sample(n: Int) {{ use Make use Read(Make, n) }}
        pipeline Main(n: Int) {{ parallel {{ use Await {use} }} }}
    """
    for n in (0, 1):
        ended, log = run(main, {"pipeline": "Main", "jobs": 2}, n=n)
        assert (ended.status, log, left()) == ("completed", ["make a", f"read {n}"], [])


def test_passes_make_their_files_again_from_one_that_they_share(run):
    main = """
        task Join(one: File, id: Text) -> File { shell '{ cat "$one"; echo "$id"; } > "$out"' temp cache }
        pipeline Main(n: Int) -> List<Text> {
            use Make for id in ["b", "c"] { use Join(Make, id) use Read(Join, n) } return Read
        }
    """
    for n in (0, 1):
        ended, log = run(main, n=n)
        assert (ended.outputs, log, left()) == ({"value": ["a b", "a c"]}, ["make a", *[f"read {n}"] * 2], [])


@pytest.mark.parametrize(("read", "on_disk"), [("[Rounds.done]", "1222"), ("Grow", "1234")])
def test_a_while_keeps_only_the_file_that_it_carries_or_lists(run, read, on_disk):
    main = f"""
        task Grow(old: File) -> (new: File = "b.raw") {{
            shell 'find .pipec/runs -name "*.raw" | wc -l >> log; cat "$old" "$old" > "$new"' temp cache
        }}
        task Last(all: List<File>, n: Int) -> Int {{ shell 'cat "${{all[@]}}" | wc -l' cache }}
        while Rounds(file: File) {{ limit 4 }}
        pipeline Main(n: Int) {{
            use Make use Rounds(Make) use Rounds.start -> Grow use Grow -> Rounds.end use Last({read}, n)
        }}
    """
    for n in (0, 1):
        ended, log = run(main, n=n)
        assert (ended.status, "".join(log[1:]).replace(" ", ""), left()) == ("completed", on_disk, [])


def test_a_file_from_outside_a_loop_stays_until_it_ends(run):
    main = "pipeline Main -> List<Text> { use Make for n in [1, 2, 3] { use Read(Make, n) } return Read }"
    assert run(main)[1] == ["make a", "read 1", "read 2", "read 3"] and not left()


def test_if_the_new_file_differs_the_readers_of_the_old_one_run_again(project, run):
    main = """pipeline Main(n: Int = 1) -> List<Text> {
        use Make use Trim(Make) use Read(Trim, 0) as First use Read(Trim, n)
        use First.ok -> Read.after return [First, Read]
    }"""
    run(main)
    project.write("salt", "new")
    again, log = run(None, n=2)
    assert (again.outputs, log) == ({"value": ["a new"] * 2}, ["make a", "trim", "read 0", "read 2"])
    assert run(None, n=2)[1] == left() == []


def test_files_wait_for_a_retry_and_are_made_again_for_a_later_one(project, run):
    (project / "broken").touch()
    assert run(CHAIN)[0].status == "failed" and left()[-1] == "a.trim"
    (project / "broken").unlink()
    assert pipec.retry("last").status == "completed" and not left()
    assert pipec.retry("last", from_step="Read").status == "completed" and not left()
    assert project.lines("log")[3:] == ["read 0", "make a", "trim", "read 0"]


def test_a_handled_failure_and_a_skipped_reader_let_go(project, run):
    (project / "broken").touch()
    main = """pipeline Main -> Text {
        if false { use Trim(Make) } use Make use Read(Make) let failure = Read.error
        use Left use failure.ok -> Left.after return Left
    }"""
    assert run(main)[0].outputs == {"value": ""}


def test_the_files_of_earlier_tries_go_too(project):
    project.run("""
        task Make -> File { shell 'touch "$out.raw" "$out"; [ "$PIPEC_ATTEMPT" = 2 ]' temp retry 1 backoff 1ms }
        pipeline Main { use Make }
    """)
    assert not left()


@pytest.mark.parametrize(
    "rest",
    [
        "pipeline Main -> File { use Make return Make }",
        "state kept: File? = null task Keep(f: File) { set state.kept = f } pipeline Main { use Make use Keep(Make) }",
        'task Send(f: File) { signal "made" data f } pipeline Main { use Make use Send(Make) }',
        'task Show(f: File) { ask "Is {{ f }} right?" } pipeline Main { use Make use Show(Make) }',
    ],
)
def test_a_file_that_others_may_see_is_there_and_stays(run, rest):
    run(CHAIN)
    ended, log = run(rest)
    if ended.status == "waiting":
        ended = pipec.answer("last", value=True)
    assert (ended.status, log, left()) == ("completed", ["make a"], ["a.raw"])
    assert run()[1] == []


def test_a_partial_run_keeps_what_the_rest_would_read(run):
    run(CHAIN)
    assert run(None, {"until": "Trim"})[1] == ["make a", "trim"] and left() == ["a.trim"]


@pytest.mark.parametrize(
    "body",
    [
        "use Make use Trim(Make) use Read(Trim)",
        'for id in ["a"] { use Make(id) use Trim(Make) use Read(Trim) }',
        'for id in ["a"] { use Make(id) use Trim(Make) } use Read(Trim[0])',
        'use Sample("a") use Read(Sample)',
    ],
)
def test_only_has_the_files_that_it_reads_made_again(run, body):
    sample = "pipeline Sample(id: Text) -> File { use Make(id) use Trim(Make) return Trim }"
    run(f"{sample} pipeline Main {{ {body} }}", {"pipeline": "Main"})
    ended, log = run(None, {"pipeline": "Main", "only": "Read", "reuse": "last"})
    assert (ended.status, log, left()) == ("completed", ["make a", "trim", "read 0"], [])


def test_a_failure_while_making_files_again_fails_the_run(project, run):
    failing = TASKS.replace("echo trim >> log;", "[ ! -e stuck ];")
    project.run(failing + CHAIN)
    (project / "stuck").touch()
    assert project.run(None, {"n": 1}).error.step == "Trim"
    os.remove("stuck")
    assert pipec.retry("last").outputs == {"value": "a"} and not left()


def test_a_loop_over_a_channel_gets_its_files(run):
    main = """
        task Ids -> chan<Text> { send each ["b", "c"] }
        map Each(ids: chan<Text>) -> List<Text> {}
        task Both(one: File, other: File, n: Int) -> Text { shell 'cat "$one" "$other" | xargs' cache }
        pipeline Main(n: Int = 0) -> List<Text> {
            use Make use Ids -> Each use Make(Each.item) as Inner use Both(Make, Inner, n)
            use Both -> Each.end use Each.done -> output
        }
    """
    assert [run(main, n=n)[0].outputs for n in (0, 1)] == [{"value": ["a b", "a c"]}] * 2 and not left()


def test_a_dry_run_says_which_files_would_be_made_again(run, command):
    run(CHAIN)
    for n, plan in ((0, "reuse"), (1, "run")):
        steps = command("run", "main.pipe", "-n", "--json", "-i", f"n={n}").json["steps"]
        assert [step["plan"] for step in steps] == [plan] * 3


MIXING = """
    import os
    import pipec

    def work(name, varies, files, n):
        lines = {line for file in files for line in file.read_text().split()}
        own = f"{name}={os.urandom(4).hex() if varies else n}"
        (path := pipec.context().dir / f"{name}.raw").write_text(" ".join(sorted({*lines, own})))
        return path
"""
NODES = st.tuples(st.sets(st.integers(0, 5), max_size=2), st.booleans(), st.booleans(), st.booleans(), st.booleans())
# The last step is parked with a file of the third among its arguments, and the third then has to run again.
OUTDATED_WHILE_PARKED = [
    (set(), False, True, False, False),
    ({0}, False, False, False, False),
    ({0, 1}, True, True, False, False),
    ({1, 2}, True, True, True, False),
]


@settings(max_examples=int(os.environ.get("PIPEC_TEST_EXAMPLES", "10")), suppress_health_check=list(HealthCheck))
@given(st.lists(NODES, min_size=3, max_size=7), st.sampled_from(["Work", "Called", "Looped"]))
@example(OUTDATED_WHILE_PARKED, "Work")
@example(OUTDATED_WHILE_PARKED, "Called")
def test_no_result_mixes_two_makings_of_a_file(project, nodes, pipeline):
    shutil.rmtree(".pipec", ignore_errors=True)
    project.write("mixing.py", MIXING)
    tasks, uses, kept = [], [], []
    for number, (parents, is_plain, varies, reads_n, in_a_loop) in enumerate(nodes):
        action = f'python from "mixing:work" with name = "T{number}", varies = {str(varies).lower()}, files, n'
        tasks.append(
            f"task T{number}(files: List<File>, n: Int) -> File {{ {action} cache {'temp' * (not is_plain)} }}"
        )
        files = ", ".join(f"V{each}" for each in sorted(parents) if each < number)
        use = f"use T{number}([{files}], {'n' if reads_n else 0})"
        uses.append(f"for i{number} in [1] {{ {use} }}" if in_a_loop else use)
        uses.append(f"let V{number} = T{number}{'[0]' * in_a_loop}")
        kept += [f"V{number}"] * is_plain
    main = f"""
        pipeline Work(n: Int) -> List<File> {{ parallel {{ {" ".join(uses)} }} return [{", ".join(kept)}] }}
        pipeline Called(n: Int) -> List<File> {{ use Work(n) return Work }}
        pipeline Looped(n: Int) -> List<File> {{ parallel for each in [1] {{ use Work(n) }} return Work[0] }}
    """
    project.write("main.pipe", "\n".join([*tasks, main]))
    for n in (0, 1, 1, 0):
        run = project.run(None, {"n": n}, pipeline=pipeline)
        assert run.status == "completed", run.error
        tokens = {token for path in run.outputs["value"] for token in Path(path).read_text().split()}
        assert len(tokens) == len({token.partition("=")[0] for token in tokens})
        left_by = {path.stem for path in Path(".pipec/runs", run.run_id).glob("*/*.raw")}
        assert left_by == {name.replace("V", "T") for name in kept}

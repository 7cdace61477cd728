import json

import pytest

import pipec
from driving import fates, is_running, until
from pipec_runtime.channels import hub
from pipec_runtime.stages import lines

MANY = 'python "yield from range(5000)"'


def pair(project, sender, reader="return items", type="Int", result=None, read_as=None):
    return project.run(f"""
        task Emit -> chan<{type}> {{ {sender} }}
        task Read(items: chan<{read_as or type}>) -> {result or f"List<{type}>"} {{ {reader} }}
        pipeline Main -> Json {{ use Emit -> Read use Read -> output }}
    """)


def value(run):
    assert run.status == "completed", run.error
    return run.outputs["value"]


@pytest.mark.parametrize(
    "sender",
    [
        "send 1; send each [2, 3]",
        'python "yield from (1, 2)" send 3',
        'python "return iter((1, 2, 3))"',
        'python "return 1" send output; send each [2, 3]',
        r'python "import asyncio\nfor n in (1, 2, 3):\n await asyncio.sleep(0)\n yield n"',
        r'python "import asyncio\nawait asyncio.sleep(0)\nreturn [1, 2, 3]"',
        r"""shell r"printf '\xef\xbb\xbf1\r\n\n  \n2\n3'" """,
        'shell "echo 1" send each [2, 3]',
        'template "1" send int(output); send each [2, 3]',
    ],
)
def test_every_way_to_send(project, sender):
    assert value(pair(project, sender)) == [1, 2, 3]


@pytest.mark.parametrize(
    "reader",
    [
        "return items.sum()",
        'python "return sum(items)"',
        'python "return sum(others)" with others = items',
        'python "return sum(items) + n - 5000" with items, n = size(items)',
        'python "return sum([n async for n in items])"',
        """shell "awk '{ total += $1 } END { print total }'" """,
        'template "{{ items | sum }}" return int(output)',
        'stage TemplateStage with template = "{n}", n = items.sum() return int(output.value)',
    ],
)
def test_every_way_to_read(project, reader):
    assert value(pair(project, MANY, reader, result="Int")) == sum(range(5000))


@pytest.mark.parametrize(
    "reader", ["return 0", 'python "return next(items)"', 'shell "head -n 1"', 'template "0" return int(output)']
)
def test_a_reader_may_stop_early(project, reader):
    assert value(pair(project, MANY, reader, result="Int")) == 0


def test_a_script_that_closes_its_input_lets_the_sender_finish(project):
    sender = r"""python "yield from range(50000)\nopen('sent', 'w').close()" """
    reader = 'shell "exec <&-; until [ -e sent ]; do sleep 0.02; done; echo 0"'
    assert value(pair(project, sender, reader, result="Int")) == 0


def test_text_lines_are_kept_as_they_are(project):
    assert value(pair(project, r"""shell r"printf 'é \r\n\nb'" """, 'shell "cat"', "Text")) == ["é ", "", "b"]


@pytest.mark.parametrize(
    ("sender", "reader", "type", "read_as", "step", "words"),
    [
        ("""python "yield from (1, 'two')" """, "return 0", "Int", None, "Emit", "item 2 is not"),
        ('python "return 5"', "return 0", "Int", None, "Emit", "must yield"),
        ("""python "return 'abc'" """, "return 0", "Text", None, "Emit", "must yield"),
        ('shell "echo 1; echo; echo two"', "return 0", "Int", None, "Emit", "item 2, on line 3"),
        (r"""shell r"printf '\xff'" """, "return 0", "Text", None, "Emit", "not UTF-8"),
        (
            'send 1; send "two"',
            r'python "try: sum(items)\nexcept Exception: return 0"',
            "Json",
            "Int",
            "Read",
            "item 2",
        ),
        (r'send "a\nb"', 'shell "wc -l; touch acted"', "Text", None, "Read", "holds a newline"),
    ],
)
def test_a_bad_item_is_named(project, sender, reader, type, read_as, step, words):
    error = pair(project, sender, reader, type, "Int", read_as).error
    assert (error.code, error.step) == ("type_mismatch", step) and words in error.message
    assert not (project / "acted").exists()


def test_a_line_has_a_limit(project, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 100_000)
    assert pair(project, 'shell "cat /dev/zero"', type="Text").error.code == "limit_exceeded"


def test_items_that_nobody_reads_are_still_checked(project):
    run = project.run('task Emit -> (items: chan<Int>) { python "yield 1.5" } pipeline Main { use Emit }')
    assert run.error.code == "type_mismatch"


def test_each_side_has_its_own_items_and_files_are_paths(project):
    run = project.run('''
        type Found { file: File, seen: List<Int> }
        task Emit -> (found: chan<Found>) { python """
            item = {"file": "main.pipe", "seen": []}
            for n in range(2):
                item["seen"].append(n)
                yield item
        """ }
        task Read(items: chan<Found>) -> Json { python "return [[i['file'].name, i['seen'].pop()] for i in items]" }
        task Again(items: chan<Found>) -> Json { python "return [[i['file'].name, i['seen'].pop()] for i in items]" }
        pipeline Main -> (a: Json, b: Json) {
            use Emit -> Read use Emit -> Again use Read -> output.a use Again -> output.b
        }
    ''')
    assert run.outputs == dict.fromkeys("ab", [["main.pipe", 0], ["main.pipe", 1]])  # noqa: RUF024


def test_a_secret_is_not_sent_on(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame-1")
    error = pair(project, 'shell "echo key=$TOKEN" secret "TOKEN"', type="Text").error
    assert error.step == "Emit" and "holds the secret `TOKEN`" in error.message


def test_merged_senders_each_keep_their_order(project):
    items = value(
        project.run(f"""
            task Up -> chan<Int> {{ {MANY} }}
            task Down -> chan<Int> {{ shell "seq -1 -1 -3000" }}
            task All(items: chan<Int>) -> List<Int> {{ return items }}
            pipeline Main -> List<Int> {{ use Up -> All use Down -> All use All -> output }}
        """)
    )
    assert [n for n in items if n >= 0] == list(range(5000))
    assert [n for n in items if n < 0] == list(range(-1, -3001, -1))


def test_a_busy_script_does_not_hoard_a_shared_queue(project, monkeypatch):
    monkeypatch.setattr(lines, "_OFFER_SECONDS", 0.1)
    run = project.run("""
        task Emit -> queue<Int> { send each lists.range(200) }
        task Busy(items: queue<Int>) -> Int { shell "until [ -e done ]; do sleep 0.02; done; wc -l" }
        task Quick(items: queue<Int>) -> Int { shell "sleep 0.2; wc -l; touch done" }
        pipeline Main -> List<Int> { use Emit -> Busy use Emit -> Quick use Busy -> output use Quick -> output }
    """)
    assert value(run) == [0, 200]


@pytest.mark.parametrize("quitter", ["sleep 0.1; echo 0", "read n || n=0; sleep 0.1; echo $n", "exec <&-; echo 0"])
def test_a_script_that_leaves_a_shared_queue_gives_back_what_it_did_not_read(project, quitter):
    run = project.run(f"""
        task Emit -> queue<Int> {{ python "import time; time.sleep(0.03); yield from range(1, 101)" }}
        task Quit(items: queue<Int>) -> Int {{ shell "{quitter}" }}
        task Rest(items: queue<Int>) -> Int {{ python "import time; time.sleep(0.06); return sum(items)" }}
        pipeline Main -> List<Int> {{ use Emit -> Quit use Emit -> Rest use Quit -> output use Rest -> output }}
    """)
    assert sum(value(run)) == 5050


def twice(project, reader, kind="chan"):
    return project.run(f"""
        task Emit -> {kind}<Int> {{ {MANY} }}
        task Read(a: {kind}<Int>, b: {kind}<Int>) -> Int {{ {reader} }}
        pipeline Main -> Int {{ use Emit -> Read.a use Emit -> Read.b use Read -> output }}
    """)


def test_reading_out_of_step_stalls_unless_it_is_a_stream_or_a_list(project):
    one_by_one = 'python "return len([*a, *b])"'
    assert twice(project, one_by_one).error.code == "channel_stalled"
    assert value(twice(project, one_by_one, "stream")) == 10_000
    assert value(twice(project, "return size(a) + size(b)")) == 10_000
    assert value(twice(project, "return size(b)")) == 5000


def test_an_async_reader_stalls_too(project, monkeypatch):
    monkeypatch.setattr(hub, "DOUBT_SECONDS", 0.1)
    assert twice(project, 'python "return len([n async for n in a])"').error.code == "channel_stalled"


def test_an_idle_pool_counts_as_blocked(project):
    run = project.run(f"""
        task Emit -> chan<Int> {{ {MANY} }}
        task Join(a: chan<Int>, b: chan<Int>) -> chan<Int> {{ python "yield sum(a) + sum(b)" }}
        foreach Pool(items: chan<Int>) {{}}
        task Use(n: Int) {{}}
        pipeline Main {{
            use Emit -> Join.a use Emit -> Join.b use Join -> Pool use Pool.item -> Use use Use -> Pool.end
        }}
    """)
    assert run.error.code == "channel_stalled"


@pytest.mark.parametrize(
    "reader", ['shell "trap : TERM; cat || cat; touch acted"', r"""python "list(items); open('acted', 'w')" """]
)
def test_a_failed_sender_is_no_end_of_input(project, reader):
    run = pair(project, 'shell "echo 1; sleep 0.2; false"', reader, result="Json?")
    assert fates(run) == {"Emit": "failed", "Read": "cancelled"} and not (project / "acted").exists()


def test_a_timeout_ends_a_script_that_waits_for_its_reader(project):
    run = pair(project, 'shell "yes 1" timeout 200ms', 'shell "sleep 60"')
    assert (run.error.code, run.error.step) == ("step_timeout", "Emit")


def test_a_retry_repeats_every_item(project):
    sender = 'shell "echo 1; [ -e tried ] || { touch tried; exit 1; }; echo 2" retry 1 backoff 1ms'
    assert value(pair(project, sender)) == [1, 2]


def test_a_stopped_unit_resumes_whole(project):
    project.write(
        "main.pipe",
        """
        task Emit -> chan<Int> { shell "echo 1; [ -e go ] || sleep 60; echo 2" idempotent }
        task Read(items: chan<Int>) -> List<Text> { shell 'read -r n; echo $$ > pid; echo $n; cat' idempotent }
        pipeline Main -> List<Text> { use Emit -> Read use Read -> output }
        """,
    )
    process = project.start("run", "main.pipe")
    (pid,) = until(lambda: project.lines("pid"))
    pipec.stop("last")
    process.wait()
    assert not is_running(pid)
    (project / "go").touch()
    assert value(pipec.resume("last")) == ["1", "2"]


CHAIN = """
    task Size -> Int { return 3 }
    task Emit(n: Int) -> chan<Int> { shell "echo emit >> log; seq $n" }
    task Base -> Int { return 10 }
    task Sum(items: chan<Int>, base: Int) -> Int { return base + items.sum() }
    task Save(n: Int) { shell "echo $n >> log" }
    pipeline Main { use Size -> Emit use Emit -> Sum.items use Base -> Sum.base use Sum -> Save }
"""


def test_members_run_again_and_what_follows_is_reused_by_value(project):
    project.run(CHAIN)
    steps = project.json("run", "main.pipe", "--reuse", "last", "--dry-run")["steps"]
    assert [step["id"] for step in steps if step["plan"] == "run"] == ["Emit", "Sum"] and len(steps) == 5
    assert project.run(reuse="last").status == "completed"
    assert project.lines("log") == ["emit", "16", "emit"]


def test_a_partial_run_takes_a_unit_whole(project):
    assert fates(project.run(CHAIN, until=["Emit"])) == {
        **dict.fromkeys(["Size", "Emit", "Base", "Sum"], "completed"),
        "Save": "not_selected",
    }
    run = project.run(only=["Sum"], reuse="last")
    assert [step for step, fate in fates(run).items() if fate == "completed"] == ["Emit", "Sum"]


def test_mocks_send_and_read_lists(project):
    project.write(
        "main.pipe",
        """
        task Emit -> (items: chan<Int>) { shell "false" send 9 }
        task Double(items: chan<Int>) -> chan<Int> { python "raise OSError" }
        task Sum(items: chan<Int>) -> Int { python "return sum(items)" }
        pipeline Main -> Int { use Emit -> Double use Double -> Sum use Sum -> output }
        test "sums" { run Main mock Emit returns [1, 2] mock Double returns items.map(n, n * 2) expect output == 6 }
        """,
    )
    done = project.command("test", "main.pipe")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "task",
    [
        'T(items: chan<Int>) -> Bool { ask "Sure?" }',
        'T -> chan<Int> { wait "go" send 1 }',
        'T(items: chan<Int>) { signal "go" }',
        "T -> chan<Int> { sleep 1s }",
        "T(items: chan<Int>) { call U with n = 1 } task U(n: Int) {}",
        'T(a: chan<Int>, b: chan<Int>) { shell "cat" }',
    ],
)
def test_only_some_actions_have_channels(project, task):
    assert [each.code for each in pipec.check(project.write("main.pipe", f"task {task}"))] == ["S0005"]


@pytest.mark.parametrize("action", ["sleep 1s", 'shell "cat"'])
def test_a_graph_has_the_same_rule(project, action):
    graph = pipec.build(project.write("main.pipe", f"task T {{ {action} }} pipeline Main {{ use T }}"))
    graph["nodes"][0]["inputs"] = dict.fromkeys("ab", {"type": "chan<Int>"})  # noqa: RUF024
    assert "S0005" in [each.code for each in pipec.check(project.write("main.json", json.dumps(graph)))]


@pytest.mark.parametrize("option", ["timeout 30s", 'secret "TOKEN"'])
def test_python_in_a_worker_process_has_channels_too(project, monkeypatch, option):
    monkeypatch.setenv("TOKEN", "open-sesame-1")
    run = pair(project, f"{MANY} {option}", f'python "return sum(items)" {option}', result="Int")
    assert value(run) == sum(range(5000))


def test_a_pool_in_a_call_runs_and_is_foreseen(project):
    source = """
        task Emit -> chan<Int> { send each [1, 2] }
        map Pool(items: chan<Int>) -> List<Int> {}
        task Double(n: Int) -> Int { return n * 2 }
        pipeline Inner -> List<Int> {
            use Emit -> Pool use Pool.item -> Double use Double -> Pool.end use Pool.done -> output
        }
        task Call -> List<Int> { call Inner }
        pipeline Main -> List<Int> { use Call -> output }
    """
    assert value(project.run(source)) == value(project.run(reuse="last")) == [2, 4]
    steps = project.json("run", "main.pipe", "--reuse", "last", "--dry-run")["steps"]
    assert [step["plan"] for step in steps] == ["run", "run", "run", "unknown"]


@pytest.mark.parametrize("kind", ["state", "persistent state"])
def test_a_retry_undoes_what_the_passes_of_the_failed_try_set(project, kind):
    source = f"""
        {kind} total: Int = 0
        task Emit -> chan<Int> {{
            shell 'rm -f 2; seq 2; until [[ -e 2 ]]; do sleep 0.01; done; [[ $PIPEC_ATTEMPT == 3 ]]'
            retry 2 backoff 1ms
        }}
        task Add(n: Int) {{ shell 'touch "$n"' set state.total = state.total + n }}
        task Show -> Int {{ return state.total }}
        foreach Each(ns: chan<Int>) {{}}
        pipeline Main -> Int {{
            use Emit -> Each use Each.item -> Add use Add -> Each.end use Each.done -> Show use Show -> output
        }}
    """
    assert value(project.run(source)) == 3
    assert value(project.run()) == (3 if kind == "state" else 6)

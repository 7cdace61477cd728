ORDERS = """
foreach Each(items: List<Int>) {}
switch Size(n: Int) { case big when n >= 20 }
task Check(n: Int) -> Int { return 100 / (n - 40) }
task Small(n: Int) {}
pipeline Main(items: List<Int>) {
    use input -> Each
    use Each.item -> Size
    use Size.big -> Check
    use Size.otherwise -> Small
    use Check.ok -> Each.end
    use Small -> Each.end
    MORE
}
task Mend {}
"""


def run_orders(project, command, more=""):
    project.write("main.pipe", ORDERS.replace("MORE", more))
    return command("run", "main.pipe", "-i", f"items={list(range(50))}")


def shown(command, *arguments):
    return [" ".join(line.split()) for line in command("runs", "show", *arguments).out.splitlines()]


def test_a_long_loop_is_summed_up_but_for_its_first_and_failed_passes(project, command):
    assert "step `Each[40]/Check` failed" in run_orders(project, command).err
    lines = shown(command)
    assert [line for line in lines if line.startswith("Each[")] == [f"Each[{n}] item = {n}" for n in (*range(10), 40)]
    assert "30 other passes" in lines
    assert any(line.endswith("completed 20x took big") for line in lines)
    assert any(line.endswith("took big (n = 40)") for line in lines)
    assert "Check skipped its branch was not taken" in lines
    assert any("(n = 33)" in line for line in shown(command, "last", "Each[33]"))


def test_a_failure_is_handled_by_the_loop_around_it(project, command):
    assert "2 failed (2 handled)" in run_orders(project, command, "use Each.error -> Mend.after").err
    lines = shown(command)
    assert "2 failed (2 handled)" in lines[0] and sum("handled: " in line for line in lines) == 2


def test_a_loop_that_ends_at_its_limit_says_so(project, command):
    project.write(
        "main.pipe", "while W { condition true limit 2 } task T {} pipeline Main { use W.start -> T use T -> W.end }"
    )
    assert "note: `W` ended at its limit of 2 passes" in command("run", "main.pipe").err
    assert any("ended at its limit" in line for line in shown(command))


def test_a_live_loop_counts_its_finished_passes(project, command):
    project.write(
        "main.pipe",
        '''
        while W { condition loop.index < 3 }
        task Look {
            python """
                from pipec.api.history import outline_of
                from pipec.project import Project

                with open("seen", "a") as seen:
                    print(outline_of(Project.at(), "last").run.steps[0].passes, file=seen)
            """
        }
        pipeline Main { use W.start -> Look  use Look -> W.end }
        ''',
    )
    assert command("run", "main.pipe").status == 0
    with open("seen") as seen:
        assert seen.read().split() == ["0", "1", "2"]


def test_progress_tells_of_back_off_and_tries(project, command):
    project.write("main.pipe", 'task T { retry 1 backoff 20ms shell "exit 3" } pipeline Main { use T }')
    said = command("run", "main.pipe").err
    assert "backing off after try 1" in said and "running   T (try 2)" in said

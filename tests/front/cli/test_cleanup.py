import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import pipec
from pipec_runtime.runs import cleanup
from pipec_runtime.store import Store, ownership

MAKE = """
task Make -> File { python '''
    import pipec
    path = pipec.context().dir / "made é.txt"
    path.write_text("made")
    return path
''' }
""".replace("'''", '"""')
MAIN = MAKE + "pipeline Main -> File { use Make -> output }"
ASK = 'task Ok -> Bool { ask "Ship it?" }\npipeline Asking -> Bool { use Ok -> output }'


def listed(command):
    return {run["run_id"] for run in command("runs", "list", "--json").json["runs"]}


def sql(statement):
    with closing(sqlite3.connect(".pipec/runs.sqlite")) as connection, connection:
        return connection.execute(statement).fetchall()


def test_old_runs_of_the_same_file_go_unless_kept_or_interrupted(project, command):
    project.write("pyproject.toml", "[tool.pipec]\nruns_keep = 2")
    other = pipec.run(project.write("other.pipe", MAIN)).run_id
    kept = project.run(MAIN).run_id
    assert command("runs", "keep", "--json").json == {"run_id": kept, "kept": True}
    interrupted = project.run().run_id
    sql(f"UPDATE runs SET status = 'running', ended_at = NULL WHERE id = '{interrupted}'")
    later = [project.run().run_id for _ in range(4)]
    assert listed(command) == set(os.listdir(".pipec/runs")) == {other, kept, interrupted, *later[2:]}


def test_a_run_outlasts_its_turn_while_an_unfinished_one_reuses_it(project, command):
    project.write("pyproject.toml", "[tool.pipec]\nruns_keep = 1")
    source = project.run("pipeline Asking {}").run_id
    project.write("main.pipe", ASK)
    waiting = command("run", "main.pipe", "--reuse", source, "--json").json["run_id"]
    latest = project.run("pipeline Asking {}").run_id
    assert listed(command) == {source, waiting, latest}
    command("stop", waiting)
    latest = project.run().run_id
    assert listed(command) == {latest}


def test_clearing_everything_is_explicit_and_spares_kept_waiting_and_live_runs(project, command):
    waiting = project.run(ASK).run_id
    kept, live, ended = (project.run(MAIN).run_id for _ in range(3))
    command("runs", "keep", kept)
    assert command("runs", "clear").status == command("runs", "clear", "last", "--all").status == 2
    assert "--undo" in command("runs", "clear", kept).err
    assert command("runs", "clear", "last", "-p", "Asking", "--json").json["error"]["code"] == "run_active"
    with ownership.claim(Store(Path(".pipec")), live):
        done = command("runs", "clear", "--all", "--json").json
    assert done["cleared"] == [ended]
    assert {each["run_id"]: each["why"] for each in done["spared"]} == {
        waiting: "waiting",
        kept: "kept",
        live: "running",
    }
    command("runs", "keep", kept, "--undo")
    command("runs", "clear", "-p", "Main")
    assert listed(command) == {waiting}


def test_clearing_leaves_no_record_and_gives_the_space_back(project, command):
    project.run("pipeline Main(text: Text) -> Text { use input -> output }", {"text": "x" * 2_000_000})
    project.run(MAIN)
    before = command("runs", "space", "--json").json
    assert before["database"] > 2_000_000 and before["pipelines"][0]["runs"][0]["files"] == 4
    assert "2 runs, main.pipe" in command("runs", "space").out
    assert command("runs", "clear", "--all", "--cache").status == 0
    assert os.path.getsize(".pipec/runs.sqlite") < 400_000
    tables = [name for (name,) in sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert {name for name in tables if sql(f"SELECT 1 FROM {name}")} == {"run_ids", "sqlite_sequence"}


def test_read_only_folders_go_and_links_are_not_followed(project, command):
    folder = Path(project.run(MAIN).outputs["value"]).parent
    mine = project.write("mine/precious", "kept")
    mine.parent.chmod(0o555)
    (folder / "link").symlink_to(mine.parent)
    folder.chmod(0o500)
    assert command("runs", "clear", "last").status == 0
    assert not os.listdir(".pipec/runs") and mine.exists() and mine.parent.stat().st_mode & 0o777 == 0o555


def test_a_file_stays_while_an_input_or_a_variable_names_it(project, command):
    first, second = project.run(MAIN), project.run(MAIN)
    given, held = Path(first.outputs["value"]), Path(second.outputs["value"])
    unnamed = project.write(given.with_name("other"), "")
    reader = "persistent state last: File? = null\npipeline Reader(file: File) -> File { use input -> output }"
    project.run(reader, {"file": given})
    assert command("state", "set", "main.pipe", "last", str(held)).status == 0
    assert len(command("runs", "clear", "-p", "Main", "--json").json["left"]) == 2
    assert given.exists() and held.exists() and not unnamed.exists()
    command("runs", "clear", "last")
    assert not given.exists() and held.exists()
    command("state", "reset", "main.pipe")
    command("runs", "clear", "--all")
    assert not os.listdir(".pipec/runs")


def test_what_a_killed_clearing_left_goes_after_the_next_run(project, command, monkeypatch):
    made = Path(project.run(MAIN).outputs["value"])

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, Store(Path(".pipec")) as store, pytest.raises(KeyboardInterrupt):
        patch.setattr(cleanup, "clear", die)
        cleanup.clear_run(store, "last")
    assert made.exists() and not listed(command)
    run = project.run()
    assert os.listdir(".pipec/runs") == [run.run_id]


def test_a_waiting_run_shows_its_state_and_its_question(project, command):
    run = project.run("""
        state total: Int = 1
        foreach Each(items: List<Int> = [2, 3]) {}
        task Add(n: Int) { set state.total = state.total * 10 + n }
        task Ok -> Bool { ask "Ship it?" }
        pipeline Main -> Bool {
            use Each.item -> Add  use Add -> Each.end  use Each.ok -> Ok.after  use Ok -> output
        }
    """)
    shown = command("runs", "show", "--json").json
    assert (shown["state"], shown["steps"][-1]["waits_for"]["text"]) == ({"total": 123}, "Ship it?")
    assert "asks: Ship it?" in command("runs", "show").out
    (ask,) = command("runs", "asks", "--json").json["asks"]
    assert ask["command"] in command("runs", "asks", "last", "Ok").out
    assert command("runs", "asks", "-p", "Other", "--json").json == {"asks": []}
    assert command("runs", "show", run.run_id, "-p", "Other").status == 2
    assert command(*ask["command"].replace("VALUE", "true").split()[1:]).status == 0
    shown = command("runs", "show", "--json").json
    assert (shown["attempts"], shown["steps"][-1]["replied_by"]) == (2, shown["started_by"])

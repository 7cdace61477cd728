"""The editor's server, and the command that starts it."""

import pytest

from driving import until

SOURCE = "task Add(n: Int) -> Int { return n + 1 }\n\npipeline Main(n: Int) {\n    use Add(n)\n}\n"


def act(editor, path, **body):
    return editor.post(path, {"version": editor.get("/view")["version"], "pipeline": "Main"} | body)


def test_it_needs_the_token_and_its_own_host_name(editor, file):
    file.write_text(SOURCE)
    body = {
        "version": editor.get("/view")["version"],
        "pipeline": "Main",
        "operation": {"do": "Delete", "nodes": ["Add"]},
    }
    assert editor.call("POST", "/edits", body, {"Authorization": None}).status == 401
    assert editor.call("POST", "/edits", body, {"Host": "other.test"}).status == 403
    assert file.read_text() == SOURCE


def test_an_edit_keeps_the_mark_the_line_ends_and_the_permissions(editor, file):
    def as_saved(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    file.write_bytes(as_saved(SOURCE))
    file.chmod(0o640)
    assert act(editor, "/edits", operation={"do": "AddLet", "name": "m", "value": "2"}).status == 200
    assert file.read_bytes() == as_saved(SOURCE.replace("Add(n)\n", "Add(n)\n    let m = 2\n"))
    assert file.stat().st_mode & 0o777 == 0o640


def test_a_rename_leaves_a_file_that_imports_this_one_working(editor, file):
    file.write_text(SOURCE)
    editor.project.write("user.pipe", user := 'import Add from "main.pipe"\npipeline Main { use Add(1) }\n')
    assert act(editor, "/edits", operation={"do": "Rename", "node": "Add", "name": "Next"}).status == 200
    assert file.read_text() == SOURCE.replace("use Add(n)", "use Add(n) as Next")
    assert (editor.project / "user.pipe").read_text() == user


def test_a_deleted_file_is_not_written_again(editor, file):
    file.write_text(SOURCE)
    editor.get("/view")
    file.unlink()
    assert "main.pipe" in editor.get("/view")["locked"]
    assert act(editor, "/edits", operation={"do": "Delete", "nodes": ["Add"]}).status == 422
    assert not file.exists()


def test_a_try_can_be_stopped_and_records_no_run(editor, file):
    file.write_text("task Slow { shell 'sleep 60' }\npipeline Main { use Slow }\n")
    assert act(editor, "/trial").status == 200
    until(lambda: editor.get("/trial")["nodes"].get("Slow", {}).get("steps") == {"running": 1})
    editor.call("DELETE", "/trial")
    until(lambda: editor.get("/trial")["status"] == "cancelled")
    assert not (editor.project / ".pipec").exists()


@pytest.mark.parametrize("name, cause", [("none.pipe", "create it empty"), ("graph.json", "only sources")])
def test_the_command_refuses_what_is_no_source(project, name, cause):
    done = project.command("edit", name)
    assert done.returncode != 0
    assert cause in done.stderr

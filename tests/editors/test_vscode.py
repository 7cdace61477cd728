import json
import zipfile

from editing import VSCODE, need_node, output


def test_the_package_holds_what_it_needs_and_explains_a_missing_pipec(tmp_path):
    need_node()
    output("npm", "run", "package", "--", "--out", tmp_path / "pipec.vsix", cwd=VSCODE)
    with zipfile.ZipFile(tmp_path / "pipec.vsix") as package:
        package.extractall(tmp_path)
    extension = tmp_path / "extension"
    contributes = read_json(extension / "package.json")["contributes"]

    assert read_json(extension / contributes["grammars"][0]["path"])["scopeName"] == "source.pipe"
    assert read_json(extension / contributes["languages"][0]["configuration"])["comments"] == {"lineComment": "//"}
    assert not (extension / "node_modules" / "tm-grammars").exists()
    # Away from the checkout, this loads only if the package holds every module that the client needs.
    shown = output("node", VSCODE / "test" / "activate.js", extension, tmp_path / "no pipec")
    assert f'"{tmp_path / "no pipec"}" was not found. Install pipec, or set pipec.path' in shown


def test_other_files_are_sent_while_they_have_unsaved_edits():
    need_node()
    sent = [json.loads(line) for line in output("node", VSCODE / "test" / "unsaved.js").splitlines()]

    assert [(method.partition("/")[2], params["textDocument"]["uri"]) for method, params in sent] == [
        ("didOpen", "a.j2"),
        ("didChange", "a.j2"),
        ("didClose", "a.j2"),
    ]
    assert (sent[0][1]["textDocument"]["text"], sent[1][1]["contentChanges"]) == ("Dear", [{"text": "Dear you"}])


def test_the_lock_file_names_no_registry():
    packages = read_json(VSCODE / "package-lock.json")["packages"]

    assert "node_modules/vscode-languageclient" in packages
    assert [name for name, package in packages.items() if "resolved" in package] == []


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))

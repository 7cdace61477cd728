import hashlib
import json
import os
import shutil
import stat
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import pipec
from driving import here
from pipec.archive import manifest as rules
from pipec.archive import unpack
from pipec.archive.manifest import MANIFEST
from pipec.archive.pack import export_archive
from pipec.archive.unpack import import_archive
from pipec.cli import main

ZIP, OUT, MAIN = Path("flow.zip"), Path("out"), Path("src/app/main.pipe")
FILES = {
    "src/app/main.pipe": """
        import Count from "../lib é/count.pipe"
        import Double from "../lib é/count.pipe"
        task Spare { shell from "spare.sh" }
        pipeline Main -> Int { use Count -> Double use Double -> output }
    """,
    "src/app/spare.sh": "true\n",
    "src/lib é/count.pipe": """
        persistent state runs: Int = 0
        task Count -> Int { set state.runs = state.runs + 1; return state.runs + 1 }
        task Double(n: Int) -> Int { python from "work:double" }
    """,
    "src/lib é/work.py": "import yaml\nfrom tools import twice\ndef double(n):\n    return twice(n)\n",
    "src/lib é/tools/__init__.py": "from .sums import twice\n",
    "src/lib é/tools/sums.py": "def twice(n):\n    return 2 * n\ndef later():\n    import no_such_module\n",
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(autouse=True)
def exported(project):
    write(FILES | {"src/lib é/unused.py": ""})
    os.chmod("src/app/spare.sh", 0o700)
    assert pipec.run(MAIN).outputs == {"value": 2}
    return export_archive(here(), MAIN, ZIP, with_state=True)[0]


def rewrite(edit):
    with zipfile.ZipFile(ZIP) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members.pop(MANIFEST))
    edit(members, manifest)
    with zipfile.ZipFile(ZIP, "w") as new:
        for name, data in (members | {MANIFEST: json.dumps(manifest)}).items():
            new.writestr(name, data)


def adding(path, mode=stat.S_IFREG, method=zipfile.ZIP_STORED):
    def edit(members, manifest):
        member = zipfile.ZipInfo(path)
        member.external_attr, member.compress_type = mode << 16, method
        members[member] = b"x"
        manifest["files"].append(
            {"path": path, "size": 1, "sha256": hashlib.sha256(b"x").hexdigest(), "executable": False}
        )

    return edit


def assert_refused(words):
    before = set(Path().rglob("*"))
    with pytest.raises(pipec.PipecError, match=words):
        import_archive(here(), ZIP, OUT)
    assert set(Path().rglob("*")) == before


def test_code_state_and_modes_travel(exported, monkeypatch):
    assert {f"src/{file.path}" for file in exported.files} == set(FILES)
    assert ([each.name for each in exported.packages], exported.unresolved) == (["PyYAML", "pipec"], ["no_such_module"])
    shutil.rmtree("src")
    assert len(import_archive(here(), ZIP, OUT)[1]) == len(FILES)
    assert import_archive(here(), ZIP, OUT)[1] == []
    assert os.access("out/app/spare.sh", os.X_OK) and not os.access("out/app/main.pipe", os.X_OK)
    monkeypatch.chdir(OUT)
    assert pipec.run("app/main.pipe").outputs == {"value": 4}
    with pytest.raises(pipec.PipecError, match="stored with another value"):
        import_archive(here(), ".." / ZIP, Path())


def test_a_graph_travels(monkeypatch):
    write({"main.json": json.dumps(pipec.build(MAIN))})
    export_archive(here(), Path("main.json"), ZIP, with_state=True)
    shutil.rmtree("src")
    import_archive(here(), ZIP, OUT)
    monkeypatch.chdir(OUT)
    assert pipec.run("main.json").outputs == {"value": 4}


def test_a_source_travels_with_a_graph_that_it_imports(monkeypatch):
    graph = pipec.build(MAIN) | {"folder": "../src/app", "name": "Built"}
    source = 'import Built from "../built/graph.json" pipeline Main -> Int { use Built() -> output }'
    write({"built/graph.json": json.dumps(graph), "outer/main.pipe": source})
    manifest, _ = export_archive(here(), Path("outer/main.pipe"), ZIP, with_state=True)
    assert "PyYAML" in [each.name for each in manifest.packages]
    for folder in ("src", "built", "outer"):
        shutil.rmtree(folder)
    import_archive(here(), ZIP, OUT)
    monkeypatch.chdir(OUT)
    assert pipec.run("outer/main.pipe").outputs == {"value": 4}


def test_the_same_input_gives_the_same_bytes():
    write({"src/data/a.csv": "1", "src/data/.env": "secret"})
    shutil.copytree("src", "other", copy_function=shutil.copy)
    for folder in (Path("src"), Path("other"), Path("other")):
        made, _ = export_archive(here(), folder / "app/main.pipe", folder / "data/a.zip", [folder / "data"])
    assert Path("src/data/a.zip").read_bytes() == Path("other/data/a.zip").read_bytes()
    assert [file.path for file in made.files if "data" in file.path] == ["data/a.csv"] and made.state == []


def test_a_refused_export_leaves_the_old_archive():
    old = ZIP.read_bytes()
    write({"bad.pipe": "pipeline Main { use Nothing }"})
    write({"fixed.pipe": f'task T {{ shell from "{Path("src/app/spare.sh").absolute()}" }}'})
    for arguments, words in [
        ((Path("bad.pipe"), ZIP), "Nothing"),
        ((Path("fixed.pipe"), ZIP), "another folder"),
        ((MAIN, MAIN), "would replace"),
        ((MAIN, Path(os.devnull)), "regular file"),
        ((MAIN, ZIP, [Path("absent")]), "cannot read"),
        ((MAIN, ZIP, [Path(".pipec")]), "run store"),
    ]:
        with pytest.raises(pipec.PipecError, match=words):
            export_archive(here(), *arguments)
    assert ZIP.read_bytes() == old


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (adding("../x"), "leads out"),
        (adding("C:/x"), "leads out"),
        (adding("a\\x"), "backslash"),
        (adding("a/.GIT/config"), "`.git`"),
        (adding(".pipec/x"), "run store"),
        (adding("app"), "both a file and a folder"),
        (adding("app/main.pipe"), "twice"),
        (adding("link", stat.S_IFLNK), "symbolic link"),
        (adding("x", method=zipfile.ZIP_BZIP2), "other than deflate"),
        (lambda members, _: members.update({"app/spare.sh": b"exit\n"}), "was changed"),
        (lambda members, _: members.update(extra=b""), "not in its manifest"),
        (lambda members, _: members.pop("app/spare.sh"), "missing from"),
        (lambda _, manifest: manifest["files"][0].update(size=1), "was changed"),
        (lambda _, manifest: manifest["files"][0].update(size=rules.MAX_BYTES), "limit"),
        (lambda _, manifest: manifest["files"][0].update(path=str(Path("x").absolute())), "leads out"),
        (lambda _, manifest: manifest["state"][0].update(file="../main.pipe"), "leads out"),
        (lambda _, manifest: manifest.update(format="pipec.archive/2", files=None), "newer pipec"),
        (lambda _, manifest: manifest["state"][0].update(value=[[]] * 100), "100 objects and lists"),
        (lambda _, manifest: manifest.update(files=None), "cannot read the manifest"),
    ],
)
def test_a_bad_archive_writes_nothing(monkeypatch, edit, words):
    monkeypatch.setattr("pipec_model.values.data.MAX_CONTAINERS", 100)
    rewrite(edit)
    assert_refused(words)


def test_encryption_is_refused():
    data = bytearray(ZIP.read_bytes())
    data[data.index(b"PK\1\2") + 8] |= 1
    ZIP.write_bytes(data)
    assert_refused("encrypted")


def test_an_endless_list_of_members_is_refused_before_it_is_parsed():
    members = b"PK\1\2".ljust(46, b"\0") * (2 * rules.MAX_FILES + 1)
    ZIP.write_bytes(members + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(members), 0, 0))
    assert_refused("limit of 100,000 files")


def test_damage_anywhere_is_refused_or_harmless(exported):
    data = ZIP.read_bytes()
    for place in range(0, len(data), 3):
        ZIP.write_bytes(data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :])
        try:
            assert import_archive(here(), ZIP, OUT)[0] == exported
        except pipec.PipecError as error:
            assert error.code == "input_invalid"


def test_what_is_in_the_folder_is_respected(monkeypatch):
    write({"out/lib é/work.py": "mine"})
    assert_refused("other content")
    Path("out/app").symlink_to("../src/app")
    assert_refused("symbolic link")
    shutil.rmtree(OUT)
    monkeypatch.setenv("PIPEC_HOME", "app")
    assert_refused("run store")


def test_a_fault_halfway_is_rolled_back(monkeypatch):
    rewrite(adding("new/" + "x" * 300))
    assert_refused("cannot write")
    export_archive(here(), MAIN, ZIP, with_state=True)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("PIPEC_HOME", str(Path(".pipec").absolute()))
    monkeypatch.setattr(unpack, "set_variable", full)
    assert_refused("disk is full")


def test_a_killed_import_leaves_no_file_in_sight_and_the_next_tidies_up():
    killed = (
        "import os; from pathlib import Path; from pipec.archive import unpack as u; write = u._write;"
        "u._write = lambda *given: (write(*given), os._exit(9));"
        "u.import_archive(u.Project.at(), Path('flow.zip'), Path('out'))"
    )
    before = set(Path().iterdir())
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert set(Path().iterdir()) - before == {Path(rules.STAGING)}
    assert len(import_archive(here(), ZIP, OUT)[1]) == len(FILES)
    assert set(Path().iterdir()) - before == {OUT}


def test_an_archive_may_be_zipped_again():
    shutil.unpack_archive(ZIP, "loose")
    assert len(import_archive(here(), Path(shutil.make_archive("again", "zip", "loose")), OUT)[1]) == len(FILES)


def test_the_commands_report_packages_as_harmless_text(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(arguments)
        return "".join(capsys.readouterr())

    assert json.loads(command("export", str(MAIN), "-o", "flow.zip", "--json"))["entry"] == "app/main.pipe"
    packages = [{"name": "no-such-package", "version": "1\x1b[2J"}, {"name": "pipec", "version": "0"}]
    rewrite(lambda _, manifest: manifest.update(packages=packages, pipelines=["A\nB"]))
    shown = command("inspect", "flow.zip")
    assert "A\\nB" in shown and "1\\x1b[2J is not installed" in shown and "pipec 0 is installed as" in shown
    result = json.loads(command("import", "flow.zip", "out", "--json"))
    assert [each["status"] for each in result["packages"]] == ["missing", "different"]
    assert len(result["written"]) == len(FILES)

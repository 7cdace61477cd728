"""`isolated`, patterns as outputs, and files with companions."""

import os
from pathlib import Path

import pytest

import pipec
from checking import codes
from disks import reused, tree

ONE = " pipeline Main -> TYPE { use Tool -> output }"
INDEXED = """
    type Bam = File with ".bai", "^.md5"
    task Tool(bam: Bam) -> Text { shell 'ls "$(dirname "$bam")" | xargs' isolated cache }
    task Save(bam: Bam) -> File { stage CopyStage with source = bam, to = "saved/new.bam" }
    pipeline Main(bam: Bam) -> (listed: Text, bam: Bam) {
        use input -> Tool use input -> Save use Tool -> output.listed use input -> output.bam
    }
"""


@pytest.fixture
def notes(project):
    return project.write("data/notes.txt", "one")


@pytest.mark.parametrize(
    "action",
    [
        """shell 'ls -A; basename "$PWD"'""",
        """python "import os; return ''.join(os.listdir()) + os.path.basename(os.getcwd())\"""",
    ],
)
def test_a_step_starts_in_its_own_empty_folder(project, notes, action):
    task = f'task Tool(f: File = "data/notes.txt") -> Text {{ {action} isolated }}'
    assert project.run(task + ONE.replace("TYPE", "Text")).outputs == {"value": "1"}


def test_what_it_writes_beside_an_input_disturbs_nobody_and_can_be_its_result(project, notes):
    task = """task Tool(f: File = "data/notes.txt") -> File {
        shell 'wc -c < "$f" > "$f.size"' return f + ".size" isolated cache
    }"""
    runs = [project.run(task + ONE.replace("TYPE", "File")) for _ in range(2)]
    assert os.listdir("data") == ["notes.txt"] and reused(runs[1]) == {"Tool"}
    assert [Path(run.outputs["value"]).read_text().strip() for run in runs] == ["4", "4"]


@pytest.mark.parametrize("type", ["File", "Text"])
def test_an_input_that_it_passes_on_is_the_file_itself(project, notes, type):
    task = f'task Tool(f: File = "data/notes.txt") -> {type} {{ shell "true" return f isolated }}'
    assert project.run(task + ONE.replace("TYPE", type)).outputs == {"value": str(notes)}
    assert not list(Path(".pipec").rglob("*.inputs"))


def test_a_link_or_a_list_that_names_an_input_keeps_its_meaning(project, notes):
    run = project.run("""
        task Tool(f: File = "data/notes.txt") -> (link: File, list: File) {
            shell 'ln -s "$f" "$link"; echo "$f" > "$list"' isolated
        }
        task Read(link: File, list: File) -> Text { shell 'cat "$link" "$(cat "$list")"' }
        pipeline Main -> Text { use Tool.link -> Read.link use Tool.list -> Read.list use Read -> output }
    """)
    assert run.outputs == {"value": "one\none"}


@pytest.mark.parametrize("script", ['echo >> "$f"', 'cp "$f" x; mv x "$f"'])
def test_it_fails_if_it_changes_an_input(project, notes, script):
    run = project.run(
        f"""task T(f: File = "data/notes.txt") {{ shell '{script}' isolated }} pipeline Main {{ use T }}"""
    )
    assert run.error.code == "step_failed" and str(notes) in run.error.message


def test_a_failure_also_tells_of_a_changed_input_that_others_share(project):
    run = project.run("""
        task Make -> File { shell 'head -c 50000 /dev/zero > "$out"' cache }
        task Spoil(f: File) { shell 'echo >> "$f"; exit 3' isolated }
        pipeline Main { use Make use Spoil(Make) }
    """)
    assert all(words in run.error.message for words in ("code 3", "out was changed", "shares the file"))


def test_isolated_is_in_the_key_and_temp_is_not(project):
    source = 'task T { shell "true" cache WORD } pipeline Main { use T }'
    assert [reused(project.run(source.replace("WORD", word))) for word in ("", "temp", "isolated")] == [
        set(),
        {"T"},
        set(),
    ]


@pytest.mark.parametrize("how", ["isolated", ""])
def test_a_pattern_gives_the_matching_files(project, how):
    source = f"""
        task Tool(stem: Text = "p") -> (parts: List<File> = stem + "_*", n: Int) {{
            shell 'cd "$PIPEC_STEP_DIR"; touch p_2 p_10 other; echo "{{\\\\"n\\\\": 2}}"' cache {how}
        }}
        pipeline Main -> List<File> {{ use Tool.parts -> output }}
    """
    for run in (project.run(source), project.run()):
        assert [Path(path).name for path in run.outputs["value"] if os.path.exists(path)] == ["p_10", "p_2"]
    assert reused(run) == {"Tool"}


def test_a_pattern_that_looks_in_the_wrong_folder_gets_a_warning(project, command):
    task = """task Tool -> (parts: List<File> = "p_*") { shell 'touch p_1; echo chatter' }"""
    project.write("main.pipe", task + ONE.replace("TYPE", "List<File>"))
    ended = command("run", "main.pipe", "-q")
    assert ended.json == [] and "PIPEC_STEP_DIR" in ended.err


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ('task Tool -> (p: List<File> = "*") { python "pass" }', ["S0005"]),
        ('task Tool -> (p: List<File> = 3) { shell "true" }', ["S0004"]),
        ('task Tool -> (p: List<File> = missing) { shell "true" }', ["S0003"]),
        ('task Tool -> (p: List<File> = []) { shell "true" }', []),
    ],
)
def test_a_pattern_is_checked(task, expected):
    assert codes(task + ONE.replace("TYPE", "List<File>")) == expected


def test_companions_are_needed_keyed_staged_copied_and_published(project):
    for name in ("a.bam", "a.bam.bai", "a.other"):
        os.utime(project.write(f"data/{name}", name), (1000, 1000))
    with pytest.raises(pipec.PipecError, match=r"a\.md5"):
        project.run(INDEXED, {"bam": "data/a.bam"})
    project.write("data/a.md5", "one")
    run = project.run(None, {"bam": "data/a.bam"}, output_dir="out")
    assert run.outputs["listed"] == "a.bam a.bam.bai a.md5" == " ".join(sorted(tree("out")))
    assert tree("saved") == {"new.bam": "a.bam\n", "new.bam.bai": "a.bam.bai\n", "new.md5": "one\n"}
    assert os.path.getmtime("saved/new.bam") == 1000
    project.write("data/a.md5", "two")
    assert reused(project.run(None, {"bam": "data/a.bam"})) == set()


def test_a_result_that_lacks_a_companion_is_missing(project):
    source = """type Bam = File with ".bai" task Tool -> Bam { shell 'touch "$out"' }""" + ONE.replace("TYPE", "Bam")
    error = project.run(source).error
    assert error.code == "output_missing" and "out.bai" in error.message


@pytest.mark.parametrize("how", ["", "isolated"])
def test_files_that_come_by_channel_beside_one_that_does_not(project, how):
    project.write("head", "a")
    run = project.run(f"""
        task Emit(head: File) -> chan<File> {{ python "yield head" {how} }}
        task Read(head: File, rest: chan<File>) -> Text {{
            python "return ''.join(file.read_text() for file in [head, *rest])" {how}
        }}
        pipeline Main(head: File = "head") -> Text {{ use Emit(head) use Read(head, Emit) return Read }}
    """)
    assert run.outputs == {"value": "a\na\n"}, run.error


def test_a_step_with_a_channel_fails_too_if_it_changes_an_input(project):
    project.write("notes", "a")
    run = project.run("""
        task Emit(notes: File) -> chan<Int> { shell 'echo b >> "$notes"; echo 1' isolated }
        task Read(items: chan<Int>) { shell 'cat' }
        pipeline Main(notes: File = "notes") { use Emit(notes) use Read(Emit) }
    """)
    assert run.error.step == "Emit" and "was changed" in run.error.message

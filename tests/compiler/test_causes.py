"""One mistake gets one message, with a fix after which the file checks clean."""

from pathlib import Path
from random import Random

import pytest

from checking import check, codes
from pipec_compiler.workspace import Workspace
from slips import fixed, outcome, programs, slips

TASKS = """\
task Read(file: File) -> Text { shell 'cat "$file"' }
task Trim(text: Text) -> Text { return text.trim() }
task Count(text: Text, least: Int, strict: Bool) -> Int { return strict ? size(text) - least : size(text) }
map Each(files: List<File>) -> List<Text> {}
"""
ARROWS = f"""{TASKS}\
pipeline Main(files: List<File>) -> List<Text> {{
    use input -> Each
    use Each.item -> Read
    use Read -> Trim
    use Trim -> Each.end
    use Each.done -> output
}}
test "it trims" {{
    run Main with files = ["a.txt"]
    mock Read returns " a "
    expect steps["Each[0]/Trim"].status == "succeeded"
}}
"""
ARGUMENTS = f"""{TASKS}\
pipeline Main(file: File, least: Int) -> Int {{
    use Read(file)
    use Count(Read, least, true)
    return Count
}}
"""


@pytest.mark.parametrize("form", ["arrows", "arguments"])
def test_most_slips_get_one_message_at_their_place_and_a_repair(form):
    random = Random(0)
    every = [(each, slip) for each in programs() if each.form == form for slip in slips(each.text, random)]
    outcomes = [found for case in random.sample(every, 80) if (found := outcome(*case))]
    assert len(outcomes) > 60
    assert sum(each.at for each in outcomes) >= 0.9 * len(outcomes)
    assert sum(each.repaired for each in outcomes) >= 0.8 * len(outcomes)


@pytest.mark.parametrize(
    ("program", "right", "wrong", "code", "marked", "words"),
    [
        (ARROWS, "task Trim", "task Trmi", "T0002", "Trmi", "declared as `Trmi`, but used as `Trim`"),
        (ARROWS, "Main(files", "Main(fiels", "S0007", "fiels", "used as `files`"),
        (ARROWS, "Read -> Trim", "Trim -> Read", "T0007", "use Trim -> Read", "turn it round: `use Read -> Trim`"),
        (ARROWS, "Each.done -> output", "output -> Each.done", "T0005", "output", "turn it round"),
        (ARROWS, "    use Each.item -> Read\n", "", "L0001", "Each", "`use Each.item -> Read.file`"),
        (ARROWS, "    use Read -> Trim\n", "", "T0009", "Trim", "`use Read -> Trim.text`"),
        (ARROWS, "Trim(text: Text)", "Trim(text: Int)", "T0007", "Int", "declared as `Int`, but used as `Text`"),
        (ARROWS, "Trim(text: Text)", "Trim(text: Text", "P0001", "Text", "add the missing `)`"),
        (ARROWS, 'Trim"]', 'Trim"', "P0001", '"Each[0]/Trim"', "add the missing `]`"),
        (ARGUMENTS, "strict: Bool", "strcit: Bool", "S0003", "strict", "did you mean `strcit`?"),
        (ARGUMENTS, "Read, least, true", "Read, true", "T0009", "true", "`least` seems to be missing"),
        (ARGUMENTS, "Read(file)", "Read()", "T0009", "Read", "pass `file` as `file`"),
        (ARGUMENTS, "    return Count\n", "", "T0009", "Int", "`return Count`"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_slip_gets_one_message(program, right, wrong, code, marked, words):
    text = program.replace(right, wrong, 1)
    (found,) = check(text)
    assert (found.code.id, found.span.text) == (code, marked)
    assert words in f"{found.message} {found.help}"
    assert codes(fixed(text, found.fix)) == []


@pytest.mark.parametrize("padding", [0, 50_000])
def test_either_side_of_a_misspelt_name_can_be_renamed(padding):
    text = "task Gret(nmae: Text) -> Text { return name + name }\n" + " " * padding
    text += "pipeline Main(who: Text) -> Text { use input -> Greet use Greet -> output }"
    task, parameter = check(text)
    for found, declared, used in ((task, "Gret", "Greet"), (parameter, "nmae", "name")):
        assert (found.span.text, [label.span.text for label in found.related]) == (declared, [used, used])
        renamed = [fixed(text, fix) for fix in found.fixes[:2]]
        assert renamed == [text.replace(declared, used), text.replace(used, declared)]


def test_separate_mistakes_stay_separate():
    text = ARROWS.replace("text.trim()", "text + 1").replace("Read(file: File)", "Read(file: Int)")
    assert codes(text + "task A -> Int { return x }\ntask B -> Int { return x }") == [
        "S0004",
        "T0007",
        "S0003",
        "S0003",
    ]


@pytest.mark.parametrize(
    ("body", "header"),
    [
        ("use input.file -> Read use Read -> Words use Words -> output", "task Words(read: Text) -> Int"),
        ("use Words(file, 2, mode = 'a') return Words", "task Words(file: File, value_2: Int, mode: Text) -> Int"),
        ("use Words() use Trim(Words.top) return Words.n", "task Words -> (top: Text, n: Int)"),
        ("for f in [file] { use Words(f) } return size(Words)", "task Words(f: File) -> Json"),
    ],
)
def test_a_missing_task_is_declared_with_the_ports_that_are_used(body, header):
    text = f"{TASKS}pipeline Main(file: File) -> Int {{ {body} }}"
    (found,) = check(text)
    assert header in found.help
    assert f"{header} {{" in fixed(text, found.fix)
    assert codes(fixed(text, found.fix)) == []


@pytest.mark.parametrize(
    "text",
    [
        "pipeline Main { use Build use Build.ok -> output.after }",
        "task A(row: Row) {}",
        "task A { call Build }",
        "import Row from 'lib/tools.pipe'\ntask A -> Int { return LIMIT }",
    ],
)
def test_a_name_that_a_file_nearby_declares_is_imported(tmp_path, text):
    def messages(text):
        (tmp_path / "main.pipe").write_text(text)
        return Workspace(Path.read_bytes).check(tmp_path / "main.pipe")

    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/tools.pipe").write_text("task Build {}\ntype Row { id: Int }\nlet LIMIT = 3")
    (tmp_path / "caller.pipe").write_text("import A from 'main.pipe'\ntask Build {}")
    (found,) = messages(text)
    assert 'from "lib/tools.pipe"' in found.help
    assert messages(fixed(text, found.fix)) == []


def test_a_misspelt_main_is_not_imported_from_another_file(tmp_path):
    (tmp_path / "other.pipe").write_text("pipeline Main {}")
    (tmp_path / "main.pipe").write_text('pipeline Mian {} test "a" { run Main } test "b" { run Main }')
    (found,) = Workspace(Path.read_bytes).check(tmp_path / "main.pipe")
    assert found.fix.title == "Rename `Mian` to `Main`"

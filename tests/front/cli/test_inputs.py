import pytest


@pytest.fixture
def given(project, command):
    """What the pipeline's input `x` of that type comes to, or the refusal's message."""

    def run(type, *arguments):
        project.write(
            "main.pipe",
            f"""
            type Place {{ code: Text, rank: Int }}
            task Same(x: {type}) -> {type} {{ return x }}
            pipeline Main(x: {type}) -> {type} {{ use input -> Same use Same -> output }}
            """,
        )
        ended = command("run", "main.pipe", "--json", *arguments)
        if ended.status == 0:
            return ended.json["outputs"]["value"]
        assert (ended.status, ended.json["error"]["code"]) == (2, "input_invalid")
        return "refused: " + ended.json["error"]["message"]

    return run


@pytest.mark.parametrize(
    ("type", "texts", "value"),
    [
        ("List<Text>", ["one"], ["one"]),
        ("List<Text>", ["[a]", "[b]"], ["[a]", "[b]"]),
        ("List<Text>", ['["a", "b"]'], ["a", "b"]),
        ("List<Int>", ["1", "2"], [1, 2]),
        ("List<Int>?", ["null"], None),
        ("Place", ['{"code": "no", "rank": 1}'], {"code": "no", "rank": 1}),
    ],
)
def test_flags_are_read_by_type(given, type, texts, value):
    assert given(type, *(f"--input=x={text}" for text in texts)) == value


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-i", "x"], "NAME=VALUE"),
        (["-i", "x=1", "-i", "x=2"], "2 times"),
        (["-ix=a"], "`x`"),
        (["x=1"], "its own `-i"),
    ],
)
def test_bad_flags_are_refused(given, arguments, said):
    assert said in given("Int", *arguments)


@pytest.mark.parametrize(
    ("type", "name", "text", "value"),
    [
        ("List<Text>", "in.yaml", "x: [no, 08, 1.10, 2026-01-02, 'null']", ["no", "08", "1.10", "2026-01-02", "null"]),
        ("List<Text?>", "in.yaml", "x: [null, 'null']", [None, "null"]),
        ("Place", "in.yml", "x: {<<: {code: NO}, rank: 010}", {"code": "NO", "rank": 10}),
        ("Map<Bool>", "in.yaml", "x: {1: yes, no: false}", {"1": True, "no": False}),
        ("Json", "in.yaml", "x: [no, 08, 1.5, true, ~, '2']", ["no", "08", 1.5, True, None, "2"]),
        ("Json", "in.yaml", "x: {<<: [{a: 1, b: 1}, {a: 2, c: True}], b: 3}", {"a": 1, "b": 3, "c": True}),
        ("Text", "in.yaml", "\ufeff---\r\nx: |\r\n  a\r\n  b\r\n", "a\nb\n"),
        ("Text", "in.toml", "x = 2026-01-02", "2026-01-02"),
        ("Int", "in.json", '\ufeff{"x": 3}\r\n', 3),
    ],
)
def test_files_are_read_by_type(project, given, type, name, text, value):
    project.write(name, text)
    assert given(type, "--inputs", name) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [("in.yaml", "x: [1"), ("in.yaml", "x: &a [*a]"), ("in.toml", "x ="), ("in.json", "[1]"), ("in.json", "[" * 99999)],
    ids=["cut", "endless", "toml", "list", "deep"],
)
def test_a_bad_file_is_named(project, given, name, text):
    project.write(name, text)
    assert name in given("Json", "--inputs", name)


def bomb(line):
    return "a0: &a0 {k: v}\n" + "".join(f"a{n}: &a{n} {line.replace('ALL', f'*a{n - 1},' * 9)}\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("in.json", b'{"x": {"a": 1, "a": 2}}', "`a` is given more than once"),
        ("in.yaml", b"x: 1\nx: 2", "`x` is given more than once in one map (line 2)"),
        ("in.yaml", b"x: !include other.yaml", "the tag `!include`"),
        ("in.yaml", b"x:\n\t- 1", "this line has a tab"),
        ("in.yaml", b"x: {{ name }}", "put quotes"),
        ("in.yaml", bomb("[ALL]").encode(), "with its aliases written out"),
        ("in.yaml", bomb("{<<: [ALL]}").encode(), "with its aliases written out"),
        ("in.json", '{"x": 1}'.encode("utf-16"), "UTF-16"),
        ("in.toml", "\nx = 'é'".encode("latin-1"), "0xE9 is not valid here (line 2)"),
        ("in.json", b'{"x": NaN}', "finite"),
        ("in.txt", b"x: 1", "unless its name ends in"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_could_be_misread_is_refused_by_its_cause(project, given, name, data, said):
    (project / name).write_bytes(data)
    assert said in given("Json", "--inputs", name)


def test_objects_and_lists_are_counted_before_they_are_decoded(project, given, monkeypatch):
    monkeypatch.setattr("pipec_model.values.data.MAX_CONTAINERS", 3)
    project.write("in.json", '{"x": [[], []]}')
    assert "more than 3 objects and lists" in given("Json", "--inputs", "in.json")
    assert "more than 3 objects and lists" in given("Json", "-i", r'x=["\\", [], {}, []]')
    assert given("Json", "-i", r'x=["\"[[{{", [], {}]') == ['"[[{{', [], {}]


def test_a_flag_overrides_the_file_whose_paths_start_at_the_current_folder(project, given):
    project.write("conf/in.yaml", "x: a.txt")
    first, second = project.write("a.txt", ""), project.write("b.txt", "")
    assert given("File", "--inputs", "conf/in.yaml") == str(first)
    assert given("File", "--inputs", "conf/in.yaml", "-i", "x=b.txt") == str(second)


@pytest.mark.parametrize(
    ("type", "name", "text", "value"),
    [
        ("List<Int>", "in.json", '{"x": [1e6, 1200.0]}', [1_000_000, 1200]),
        ("List<Int>", "in.yaml", "x: [1e6, 0x1F, 0o17, 1_000, 9007199254740993.0]", [10**6, 31, 15, 1000, 2**53 + 1]),
        ("List<Float>", "in.yaml", "x:\t[.5, +2., 1e-3]\t# a note", [0.5, 2.0, 0.001]),
        ("List<Text>", "in.yaml", r"""x: ["\ud83c\udf31", '\ud83c', "\\ud83c"]""", ["🌱", r"\ud83c", r"\ud83c"]),
    ],
)
def test_each_spelling_of_a_value_is_read(project, given, type, name, text, value):
    (project / name).write_text(text)
    assert given(type, "--inputs", name) == value


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [("Int", "1e3", 1000), ("Float", ".5", 0.5), ("Bool", "True", True), ("File?", "null", None)],
)
def test_each_spelling_of_a_flag_is_read(given, type, text, value):
    assert given(type, "-i", f"x={text}") == value


@pytest.mark.parametrize(
    ("type", "name", "text", "said"),
    [
        ("Text", "in.yaml", "x: null", "`null` is null in YAML"),
        ("Dir", "in.yaml", "x: ~", 'write "~"'),
        ("Text", "in.yaml", "x:", "an empty value is null"),
        ("Int", "in.json", '{"x": 1e17}', "expected Int"),
        ("Json", "in.yaml", "x:\n" + "- " * 100_000, "nested more than"),
        ("List<Place>", "in.json", '{"x": "places"}', "the path of a .csv or .tsv file"),
        ("List<Place>", "in.csv", "code,rank", "-i NAME=FILE"),
    ],
    ids=lambda each: each[:20],
)
def test_a_value_is_not_retyped_in_silence(project, given, type, name, text, said):
    project.write(name, text)
    assert said in given(type, "--inputs", name)


def test_a_sheet_is_a_list_of_records_however_it_is_given(project, given):
    sheet = project.write("my places.csv", "Rank;Code\n1;007")
    project.write("in.yaml", "x: my places.csv")
    places = [{"code": "007", "rank": 1}]
    assert given("List<Place>", "-i", "x=my places.csv") == given("List<Place>", "--inputs", "in.yaml") == places
    assert project.run(inputs={"x": sheet}).outputs == {"value": places}


def test_keys_may_have_dashes_and_an_unknown_one_is_pointed_out(project, command):
    project.write(
        "main.pipe",
        """
        type Bed { plot_id: Text = "", depth: Int = 1 }
        pipeline Main(all_beds: Map<List<Bed>>) -> Map<List<Bed>> { use input -> output }
        """,
    )
    project.write("in.yaml", "all-beds: {north-east: [{plot-id: 1.10, dpeth: 3}, {dpeth: 4}]}")
    ended = command("run", "main.pipe", "--inputs", "in.yaml", "-q")
    assert ended.json == {"north-east": [{"plot_id": "1.10", "depth": 1}, {"plot_id": "", "depth": 1}]}
    assert (
        ended.err
        == "warning: input `all_beds`: `dpeth` is ignored, since Bed has no such field; did you mean `depth`?\n"
    )
    project.write("in.yaml", "all_beds: {a: [{plot-id: a, plot_id: b}]}")
    assert "given twice" in command("run", "main.pipe", "--inputs", "in.yaml").err


def test_a_tilde_is_the_home_folder(project, given, monkeypatch):
    monkeypatch.setenv("HOME", str(project / "home"))
    assert given("List<File>", "-i", "x=~/a.txt").startswith("refused")
    path = project.write("home/a.txt", "")
    assert given("List<File>", "-i", "x=~/a.txt") == [str(path)]


def test_every_step_can_read_a_file_that_came_down_a_pipe(project):
    project.write(
        "main.pipe",
        """
        task A(f: File) -> Text { shell 'cat "$f"' }
        task B(f: File) -> Text { shell 'cat "$f"' }
        pipeline Main(f: File) -> List<Text> { use input -> A use input -> B use A -> output use B -> output }
        """,
    )
    assert project.command("run", "main.pipe", "-i", "f=/dev/stdin", stdin="seed").stdout == '["seed", "seed"]\n'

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
        ("List<Text>", "in.yaml", "x: [no, 08, 1.10, 2026-01-02, null]", ["no", "08", "1.10", "2026-01-02", "null"]),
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

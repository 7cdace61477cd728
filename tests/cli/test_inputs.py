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
    ("arguments", "said"), [(["-i", "x"], "NAME=VALUE"), (["-i", "x=1", "-i", "x=2"], "2 times"), (["-ix=a"], "`x`")]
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


def test_a_flag_overrides_the_file_whose_paths_start_at_the_current_folder(project, given):
    project.write("conf/in.yaml", "x: a.txt")
    first, second = project.write("a.txt", ""), project.write("b.txt", "")
    assert given("File", "--inputs", "conf/in.yaml") == str(first)
    assert given("File", "--inputs", "conf/in.yaml", "-i", "x=b.txt") == str(second)

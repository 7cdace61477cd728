"""Reading CSV and TSV files as lists of records."""

import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipec_model.values.conform import Mismatch
from pipec_model.values.types import (
    BOOL,
    DURATION,
    FILE,
    FLOAT,
    INT,
    JSON,
    TEXT,
    TIME,
    Choice,
    Field,
    ListOf,
    Nullable,
    Record,
)
from pipec_runtime.files.confinement import Confinement
from pipec_runtime.inputs.sheets import read_sheet

PLANT = Record(
    "Plant",
    {"plot_id": Field(TEXT), "stems": Field(INT), "height": Field(Nullable(FLOAT)), "watered": Field(BOOL, False)},
)
PHOTO = Record("Photo", {"photo": Field(FILE)})


@pytest.fixture
def read(project):
    def call(text, record=PLANT, name="plants.csv", confinement=None):
        path = project / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        call.warnings = []
        return read_sheet(str(path), record, call.warnings.append, confinement)

    return call


def refusal(read, *arguments, **options):
    with pytest.raises(Mismatch) as refused:
        read(*arguments, **options)
    return str(refused.value)


names = st.text(st.sampled_from('aZ07é,;\t"\n #'), min_size=1, max_size=6).filter(lambda text: text == text.strip())
plants = st.fixed_dictionaries(
    {
        "plot_id": names,
        "stems": st.integers(-(2**63), 2**63 - 1),
        "height": st.none() | st.floats(allow_nan=False, allow_infinity=False),
        "watered": st.booleans(),
    }
)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(plants, max_size=4), st.data())
def test_any_way_of_saving_gives_the_same_records(read, rows, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    separator, newline, pad = one_of(",", ";", "\t"), one_of("\n", "\r\n", "\r"), one_of("", " ")
    columns = data.draw(st.permutations([*PLANT.fields, "remark"]))
    spell = one_of(str, str.upper, lambda name: name.replace("_", " ").title(), lambda name: name.replace("_", "-"))
    quoting = one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)

    def cell(value):
        file = io.StringIO()
        csv.writer(file, delimiter=separator, quoting=quoting, lineterminator="\n").writerow([value, ""])
        return pad + file.getvalue().rpartition(separator)[0] + pad

    lines = [*one_of([], ["Beds; north, south", ""], [f"sep={separator}"], [f"Stems{separator * 4}"])]
    lines.append(separator.join(cell(spell(name)) for name in columns))
    for row in rows:
        lines += [separator.join(cell(row.get(name, "x")) for name in columns), *one_of([], [""], [separator * 4])]
    text = one_of("", "\ufeff") + "\n".join(lines).replace("\n", newline) + one_of("", newline)
    assert read(text, name=one_of("plants.csv", "my plants.TSV")) == rows
    assert len(read.warnings) == (0 if rows else 1)


def test_cells_are_read_by_their_types(read):
    record = Record("R", {"id": Field(TEXT), "n": Field(INT), "on": Field(BOOL), "xs": Field(ListOf(INT))})
    record.fields["any"] = Field(JSON)
    assert read('#id\tn\ton\txs\tany\n007\t1e3\tYes\t[1, 2]\tword\n1.10\t012.0\t0\t[]\t{"a": 1}', record) == [
        {"id": "007", "n": 1000, "on": True, "xs": [1, 2], "any": "word"},
        {"id": "1.10", "n": 12, "on": False, "xs": [], "any": {"a": 1}},
    ]


def test_choices_and_times_are_read_as_written(read):
    record = Record(
        "R", {"soil": Field(Choice("Soil", ("clay", "sand"))), "sown": Field(TIME), "wait": Field(DURATION)}
    )
    assert read("soil,sown,wait\nclay,2026-05-01,2h", record) == [
        {"soil": "clay", "sown": "2026-05-01T00:00:00Z", "wait": "7200s"}
    ]
    said = refusal(read, "soil,sown,wait\nClay,01/05/2026,2h", record)
    assert "2 mistakes" in said and "Clay" in said and "01/05/2026" in said


def test_a_column_that_is_absent_or_cut_short_gives_the_default(read):
    assert read("plot_id,stems,heigth,watered\nA,1,2.5") == [
        {"plot_id": "A", "stems": 1, "height": None, "watered": False}
    ]
    assert "`heigth` is ignored, and there is no column `height`" in read.warnings[0]


def test_totals_are_pointed_out_and_a_repeated_header_is_left_out(read):
    assert [row["plot_id"] for row in read("plot_id,stems\nA,1\nplot_id,stems\nTotal,1")] == ["A", "Total"]
    assert "line 3 repeats the header" in read.warnings[0] and "line 4 looks like a row of totals" in read.warnings[1]


def test_totals_that_are_no_record_are_left_out(read):
    assert len(read("plot_id,stems\nA,1\nSubtotal:,\nB,2")) == 2
    assert "line 3 is taken for a row of totals" in read.warnings[0]


def test_the_first_twenty_bad_cells_are_named_and_the_rest_counted(read):
    lines = refusal(read, 'Title\n\nplot_id,stems\n"two\nlines",x\n' + "A,many\n" * 24).splitlines()
    assert lines[0].endswith("plants.csv: it has 25 mistakes")
    assert lines[1] == '  line 4, column 2 (`stems`): expected Int, a whole number, but got "x"'
    assert lines[2].startswith("  line 6,") and lines[21:] == ["  and 5 more"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "it is empty"),
        ("A,1\nB,2", "it has no header"),
        ("plot_id;stem\nA;1", "no column `stems`. Its header, on line 1, has `plot_id` and `stem`; should `stem` be"),
        ("plot_id,stems,Plot ID\nA,1,B", "columns 1 and 3 are both `plot_id`"),
        ("plot_id;stems;height\nA;1;2,5", "decimal comma"),
        ("plot_id,stems,height\nA,1,2,5", "line 2: it has 4 cells"),
        ("plot_id;stems\nA;1.000", "thousands"),
        ("plot_id,stems\n,1", "the cell is empty"),
        ("plot_id,stems,height\nA,1,NA", "leave the cell empty"),
        ("plot_id,stems\nA,1\nTotal,x", "line 3 looks like a row of totals"),
        ('plot_id,stems\n"A,1\n"B,2\nC,3', "line 2: a cell begins with a quote"),
        ('stems,plot_id\n1,"A\n2,B', "line 2: a cell begins with a quote"),
        ("plot_id,stems\n" + "A" * 200_000 + ",1", "line 2: a cell has more than"),
        ("plot_id,stems\nCafé,1".encode("cp1252"), "not UTF-8: the byte 0xE9 is not valid here (line 2)"),
        ("plot_id,stems".encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04....", "workbook"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_sheet_that_could_be_misread_is_refused_by_its_cause(read, text, said):
    assert said in refusal(read, text)


def test_a_path_starts_at_the_sheets_folder_or_at_home(project, read, monkeypatch):
    monkeypatch.setenv("HOME", str(project / "home"))
    photos = [{"photo": str(project.write(name, ""))} for name in ("data/a.jpg", "b.jpg", "home/c.jpg")]
    assert read("photo\na.jpg\n../b.jpg\n~/c.jpg", PHOTO, "data/photos.csv") == photos


def test_a_confined_sheet_does_not_tell_what_exists_elsewhere(project, read):
    project.write("data/a.jpg", "")
    outside, within = project.write("b.jpg", ""), Confinement([project / "data"], project / ".pipec")
    said = refusal(
        read, f"photo\na.jpg\n../b.jpg\n{outside}\n{project / 'none'}", PHOTO, "data/p.csv", confinement=within
    )
    assert "3 mistakes" in said and said.count("out of reach") == 3


SCRAPS = [
    *(each.encode() for each in ',,,;\t"\n\n\r \0\ufeff\x85\u2028#~'),
    *b"a b 1 -0 1e999 nan 1_0 0x1F true null [1] [[ {} total sep=;".split(),
    *b"90s 9999999999d 2026-02-30 0001-01-01T00:00+14:00".split(),
    *(b"9" * 5000, b"[" * 5000, b"x" * 140_000, b'"\\ud800"', "٣".encode(), b"\xff", b"~nobody/x"),
]


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.randoms(use_true_random=True))
def test_any_bytes_give_records_or_a_refusal(read, random):
    types = [TEXT, INT, FLOAT, BOOL, JSON, TIME, DURATION, FILE, ListOf(INT), PHOTO, Choice("Kind", ("a", "b"))]
    record = Record("Row", {"a": Field(random.choice(types)), "b": Field(Nullable(random.choice(types)))})
    data = random.choice([b"", b"a\n", b"a,b\n", b"B;A\n"]) + b"".join(random.choices(SCRAPS, k=random.randrange(6)))
    try:
        rows = read(data, record)
    except Mismatch as refusal:
        assert "cannot read the sheet" in str(refusal) and len(str(refusal)) < 3000
    else:
        assert all(row.keys() == {"a", "b"} for row in json.loads(json.dumps(rows, allow_nan=False)))

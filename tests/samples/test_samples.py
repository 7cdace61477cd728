import pytest

import pipec
from driving import ROOT

SAMPLES = ROOT / "samples"
REPORT = SAMPLES / "sales" / "report.pipe"
SALES = SAMPLES / "sales" / "sales.csv"
TOTALS = {
    "regions": [
        {"name": "North", "units": 38, "revenue": 233.25},
        {"name": "South", "units": 57, "revenue": 161.3},
        {"name": "Coast & Islands", "units": 29, "revenue": 113.9},
    ],
    "units": 124,
    "revenue": 508.45,
}


def test_samples_have_no_diagnostics():
    assert pipec.check(SAMPLES) == []


@pytest.mark.parametrize(
    ("sample", "inputs", "outputs"),
    [
        ("hello.pipe", {}, {"value": "Hello, world!"}),
        ("hello.pipe", {"name": "pipelines"}, {"value": "Hello, pipelines!"}),
        ("greeting.json", {}, {"sign": "Good morning, and welcome to Lisbon."}),
        ("greeting.json", {"city": "Malmö", "hour": 12}, {"sign": "Good afternoon, and welcome to Malmö."}),
    ],
)
def test_greetings(project, sample, inputs, outputs):
    assert pipec.run(SAMPLES / sample, inputs).outputs == outputs


def test_the_sales_report_runs_from_its_built_graph(project):
    assert project.command("build", REPORT, "-o", "out/sales.json").returncode == 0
    run = project.json("run", "out/sales.json", "-i", f"sales={SALES}", "--output-dir", "out")

    assert run["outputs"]["totals"] == TOTALS
    assert [line.strip() for line in project.lines("out/report.html") if "<tr>" in line] == [
        "<tr><th>Region</th><th>Units</th><th>Revenue</th></tr>",
        "<tr><td>North</td><td>38</td><td>233.25</td></tr>",
        "<tr><td>South</td><td>57</td><td>161.30</td></tr>",
        "<tr><td>Coast &amp; Islands</td><td>29</td><td>113.90</td></tr>",
        "<tr><th>Total</th><th>124</th><th>508.45</th></tr>",
    ]


def test_the_sales_report_reads_a_file_saved_by_a_spreadsheet(project):
    saved = project / "März sales.csv"
    text = '\ufeffRegion;Note;Quantity;Price\r\nZürich;"two\nlines, ""quoted""";3;0.10\r\n;;;\r\nTotal;;3;0.30\r\n'
    saved.write_bytes(text.encode())

    assert pipec.run(REPORT, {"sales": saved}).outputs["totals"] == {
        "regions": [{"name": "Zürich", "units": 3, "revenue": 0.3}],
        "units": 3,
        "revenue": 0.3,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("region,amount\nNorth,3", "bad.csv: it has no column `quantity` or `price`"),
        ("region,quantity,price\nNorth,1,2\nSouth,1,free", "line 3, column 3 (`price`): expected Float"),
    ],
)
def test_the_sales_report_names_what_is_wrong_with_a_file(project, text, message):
    run = pipec.run(REPORT, {"sales": project.write("bad.csv", text)})

    assert (run.status, run.error.step) == ("failed", "Read")
    assert message in run.error.message


def test_the_sweep_chooses_neither_extreme(project):
    run = pipec.run(SAMPLES / "sweep" / "sweep.pipe")

    # The noise alone has a variance of 0.09.
    assert run.outputs == {"neighbours": 9, "mse": pytest.approx(0.127, abs=0.001)}
    assert sum(step.node == "Score" for step in run.steps) == 25

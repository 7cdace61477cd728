"""A dry run works out all that has no action."""

SAMPLES = """
    type Row { id: Text, kind: Text }
    task Rows(sheet: File) -> List<Row> { stage SheetStage with sheet }
    task Upper(word: Text) -> Text { return word.upperAscii() }
    task Work(word: Text) -> Text { python "return word + '!'" cache }
    pipeline Main(sheet: File = "rows.csv") -> Text {
        use Rows(sheet)
        for row in Rows key row.id {
            use Upper(row.id)
            use Work(Upper)
            let done = {"id": row.id, "kind": row.kind, "made": Work}
        }
        for each in done.filter(d, d.kind == "x") key each.id { use Work(each.made) as Again }
        use Work(Again.join(",")) as Last
        return Last
    }
"""


def plans(project, *flags):
    return {step["id"]: step["plan"] for step in project.json("run", "main.pipe", "--dry-run", *flags)["steps"]}


def test_a_new_row_leaves_unknown_only_what_reads_its_results(project):
    project.write("rows.csv", "id,kind\na,x\nc,y")
    project.run(SAMPLES)
    project.write("rows.csv", "id,kind\na,x\nb,x\nc,y")
    found = plans(project)
    assert {step: plan for step, plan in found.items() if step.endswith(("Work", "Again", "Last"))} == {
        "row[a]/Work": "reuse",
        "row[b]/Work": "run",
        "row[c]/Work": "reuse",
        "each[a]/Again": "reuse",
        "each[b]/Again": "unknown",
        "Last": "unknown",
    }


def test_a_value_still_to_come_is_never_taken_for_a_known_one(project):
    conditions = {
        "size([Work]) == 1": "run",
        '{"a": Work, "b": 1}.b == 1': "run",
        'false && Work == "x"': None,
        'Work == "x"': "unknown",
        '[Work] == ["x"]': "unknown",
        '"x" in [Work]': "unknown",
        '(Work ?? "x") == "x"': "unknown",
        "size([Many].flatten()) == 1": "unknown",
        'size([Work, Work].groupBy(w, w ?? "")) == 1': "unknown",
    }
    branches = "\n".join(f"if {condition} {{ let y{n} = 1 }}" for n, condition in enumerate(conditions))
    project.write(
        "main.pipe",
        f"""
        task Work -> Text? {{ python "return 'x'" }} task Many -> List<Int> {{ python "return []" }}
        pipeline Main {{ use Work use Many {branches} }}
        """,
    )
    found = plans(project)
    assert {condition: found.get(f"y{n}") for n, condition in enumerate(conditions)} == conditions

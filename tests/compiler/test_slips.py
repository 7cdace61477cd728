"""Warnings about valid programs that do not do what was meant."""

import pytest

from checking import check, codes


@pytest.mark.parametrize(
    ("task", "marked"),
    [
        ("(reads: File) -> File { shell 'cp {reads} $out' }", "{reads}"),
        ("(reads: File) -> File { shell 'cp {{ reads }} $out' }", "{{ reads }}"),
        ("(reads: File) -> File { shell 'cp {input.reads} {output}' }", "{input.reads}"),
        ("(reads: File) -> File { shell 'cp $raeds $out' }", "$raeds"),
        ("(reads: File) -> File { shell 'cp $reads $output' }", "$output"),
        ("(a: Int, ref: File) { shell 'align $ref $b' with b = a }", "$ref"),
        ("-> List<File> { shell 'touch $out/a' }", "$out"),
        ("-> File { shell 'date > now.txt' }", "'date > now.txt'"),
        ("(n: Int) -> (bam: File = '{n}.bam') { shell 'touch $bam' }", "bam"),
        ("(n: Int) -> Int { python 'etl:load' }", "'etl:load'"),
        ("(n: Int) -> Int { python 'n + 1' }", "'n + 1'"),
        ("(name: Text) { shell 'jq --arg name $name {name}' }", None),
        ("(reads: List<File>) -> File { shell 'for read in ${reads[@]}; do cat $read; done > ${out}' }", None),
        ("(level: Int) { shell 'echo ${levels:-1} $LEVEL' }", None),
        ("-> (plot: File = 'a.png') { shell 'plot --into $PIPEC_STEP_DIR' }", None),
        ("-> File? { shell 'date > log' }", None),
        ("-> Int? { python 'print(1)' }", None),
        ("-> Int { python 'print(1)' return 1 }", None),
        ("-> List<Int> { python 'yield 1' }", None),
    ],
)
def test_a_likely_slip_is_marked_once(task, marked):
    assert [(each.code.id, each.span.text) for each in check(f"task A{task}")] == [("S0013", marked)] * bool(marked)


def test_a_wide_fan_is_not_remarked_beside_an_error():
    source = "task A {} " + "".join(f"task {name} {{}} " for name in "BCDE") + "pipeline P { "
    source += "".join(f"use A -> {name} " for name in "BCDE")
    assert (codes(source + "}"), codes(source + "use F }")) == (["T0003"], ["T0002"])

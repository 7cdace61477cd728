"""Warnings about valid programs that do not do what was meant."""

import pytest

from checking import check, codes


@pytest.mark.parametrize(
    ("task", "marked"),
    [
        ("(source: File) -> File { shell 'cp {source} $out' }", "{source}"),
        ("(reads: File) -> File { shell 'cp {{ reads }} $out' }", "{{ reads }}"),
        ("(reads: File) -> File { shell 'cp {input.reads} {output}' }", "{input.reads}"),
        ("""(reads: File) { shell "echo \\"it's {reads}\\"" }""", "{reads}"),
        ("(reads: File) -> File { shell 'cp $raeds $out' }", "$raeds"),
        ("(reads: File) -> File { shell 'cp $reads $output' }", "$output"),
        ("(a: Int, ref: File) { shell 'align $ref $b' with b = a }", "$ref"),
        ("-> List<File> { shell 'touch $out/a' }", "$out"),
        ("-> (n: Int) { shell 'wc -l a > $n' }", "$n"),
        ("-> (parts: List<File>) { shell 'split a $parts' }", "$parts"),
        ("-> Pair { shell 'sort a > \"$bam\"' } type Pair { bam: File }", "$bam"),
        ("-> Pair { shell 'bam=a.bam; sort a > $bam; report $bam' } type Pair { bam: File }", None),
        ("-> File { shell 'date > now.txt' }", "'date > now.txt'"),
        ("(n: Int) -> (bam: File = '{n}.bam') { shell 'touch $bam' }", "bam"),
        ("(n: Int) -> Int { python 'etl:load' }", "'etl:load'"),
        ("(n: Int) -> Int { python 'n + 1' }", "'n + 1'"),
        ("(name: Text) { shell 'jq --arg name $name {name}' }", None),
        ("(reads: List<File>) -> File { shell 'for read in ${reads[@]}; do cat $read; done > ${out}' }", None),
        ("(level: Int) { shell 'echo ${levels:-1} $LEVEL' }", None),
        ("-> (plot: File = 'a.png') { shell 'plot --into $PIPEC_STEP_DIR' }", None),
        ("-> File? { shell 'date > log' }", None),
        ("(r: File) -> File { shell 'realpath $r' return output }", None),
        ("-> Int? { python 'print(1)' }", None),
        ("-> Int { python 'print(1)' return 1 }", None),
        ("-> List<Int> { python 'yield 1' }", None),
    ],
)
def test_a_likely_slip_is_marked_once(task, marked):
    assert [(each.code.id, each.span.text) for each in check(f"task A{task}")] == [("S0013", marked)] * bool(marked)


@pytest.mark.parametrize(
    ("ports", "script"),
    [
        ("(name: Text)", "jq '{name}' people.json"),
        ("(rows: Json)", "echo \"$(jq '.[] as $row | $row' a.json)\""),
        ("(items: chan<Int>)", "jq -s .[]\\|{items}"),
        ("(n: Int)", "export n; python -c \"print(f'{n}')\""),
        ("(host: Text)", "cat > nginx.conf <<'END'\nset $hosts $out;\nEND"),
        ("", "echo \\$out # no $out"),
        ("(sample: Text)", "source env.sh; echo $sample_dir"),
        ("-> File", '. "$HOME/lib.sh"; report'),
        ("-> File", "set -a; python make.py > log"),
        ("-> File", "export out; python make.py > log"),
        ("-> File", 'echo "not on $HOSTNAME" >&2; exit 1'),
        ("-> (plot: File = 'a.png')", "python plot.py > log"),
        ("-> (bam: File, index: File)", 'samtools sort --write-index -o "$bam"'),
    ],
)
def test_what_may_be_meant_is_not_marked(ports, script):
    assert codes(f'task A{ports} {{ shell """\n{script}\n""" }}') == []

"""The variant-calling sample, with the real tools."""

import shutil
import subprocess
import sys

import pytest

import pipec
from driving import ROOT
from tools import require_programs

INPUTS = {"lanes": "lanes.csv", "reference": "reads/genome.fa"}


@pytest.fixture(autouse=True)
def sample(project):
    require_programs("bwa", "samtools", "bcftools")
    made = shutil.ignore_patterns("reads", "work", ".pipec")
    shutil.copytree(ROOT / "samples" / "variants", project.path, dirs_exist_ok=True, ignore=made)
    subprocess.run([sys.executable, "simulate.py"], check=True)


def found_in(run):
    assert run.status == "completed", run.error
    query = ["bcftools", "query", "-i", 'GT="alt"', "-f", r"[%SAMPLE\t%CHROM\t%POS\t%ALT\n]", run.outputs["vcf"]]
    return sorted(subprocess.check_output(query, text=True).splitlines())


def test_it_finds_what_was_planted_and_aligns_only_a_new_sample(project):
    assert found_in(pipec.run("variants.pipe", INPUTS)) == project.lines("reads/planted.tsv")
    assert {path.name for path in (project / ".pipec").rglob("*.bam")} == {"north.bam", "south.bam"}

    header, *rows = project.lines("lanes.csv")
    project.write("lanes.csv", "\n".join([header, "east,1,reads/east_1.fq,reads/east_2.fq", *rows]))
    subprocess.run([sys.executable, "simulate.py"], check=True)
    run = pipec.run("variants.pipe", INPUTS)

    assert found_in(run) == project.lines("reads/planted.tsv") and len(found_in(run)) == 18
    assert [step.id for step in run.steps if step.node == "Align" and not step.reused] == ["sample[east]/row[1]/Align"]

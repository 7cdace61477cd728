"""Writes a random genome, the reads that lanes.csv names, and a list of the substitutions planted in them."""

import csv
from pathlib import Path
from random import Random

HERE = Path(__file__).parent
CONTIG, FRAGMENT, READ, PAIRS = 3000, 300, 100, 900
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def mutated(genome: dict[str, str], sample: str) -> tuple[dict[str, str], list[str]]:
    """The sample's own genome, with three substitutions in each contig, and a line for each."""
    random, own, planted = Random(sample), {}, []
    for contig, bases in genome.items():
        changed = list(bases)
        for at in sorted(random.sample(range(FRAGMENT, CONTIG - FRAGMENT, 50), 3)):
            changed[at] = bases[at].translate(COMPLEMENT)
            planted.append(f"{sample}\t{contig}\t{at + 1}\t{changed[at]}\n")
        own[contig] = "".join(changed)
    return own, planted


def write_reads(genome: dict[str, str], row: dict[str, str]) -> None:
    lane = f"{row['sample']}.{row['lane']}"
    random = Random(lane)
    with open(HERE / row["fq1"], "w") as first, open(HERE / row["fq2"], "w") as second:
        for number in range(PAIRS):
            start = random.randrange(CONTIG - FRAGMENT)
            fragment = random.choice(list(genome.values()))[start : start + FRAGMENT - random.randrange(40)]
            for file, strand in ((first, fragment), (second, fragment[::-1].translate(COMPLEMENT))):
                # About one base in 250 is misread.
                bases = "".join(random.choice("ACGT") if random.random() < 0.005 else base for base in strand[:READ])
                file.write(f"@{lane}.{number}\n{bases}\n+\n{'9' * READ}\n")


def main() -> None:
    folder = HERE / "reads"
    folder.mkdir(exist_ok=True)
    genome = {contig: "".join(Random(contig).choices("ACGT", k=CONTIG)) for contig in ("chr1", "chr2")}
    (folder / "genome.fa").write_text("".join(f">{contig}\n{bases}\n" for contig, bases in genome.items()))
    planted = set()
    for row in csv.DictReader((HERE / "lanes.csv").read_text().splitlines()):
        own, lines = mutated(genome, row["sample"])
        planted.update(lines)
        write_reads(own, row)
    (folder / "planted.tsv").write_text("".join(sorted(planted)))


if __name__ == "__main__":
    main()

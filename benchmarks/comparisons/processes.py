"""CPU-bound Python steps in worker processes, against the same steps on threads."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PIPEC, Ratio, side_by_side

SOURCE = '''
task Seeds -> List<Int> { return [1, 2, 3, 4, 5, 6, 7, 8] }
map Each(seeds: List<Int>) -> List<Int> { concurrency 2 }
task Churn(seed: Int) -> Int {
    python """
        for _ in range(12_000_000):
            seed = (seed * 31 + 7) % 1_000_003
        return seed
    """
}
pipeline Main -> List<Int> {
    use Seeds -> Each
    use Each.item -> Churn
    use Churn -> Each.end
    use Each.done -> output
}
'''


def compare(scratch: Path) -> Iterator[Ratio]:
    source = scratch / "main.pipe"
    source.write_text(SOURCE, encoding="utf-8")
    run: list[str | Path] = ["env", f"PIPEC_HOME={scratch / 'store'}", PIPEC, "run", source, "--executor"]
    ours, theirs = side_by_side([*run, "processes"], [*run, "threads"], rounds=3)
    yield Ratio("8 CPU-bound steps, two at a time, in processes", "Threads", ours, theirs, 1 / 1.7)

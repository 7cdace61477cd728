"""Times pipec beside its peers, and prints a Markdown table. Exits with 1 if a target is missed."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks import comparisons


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(comparisons.__path__)]
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="COMPARISON", help=f"any of {', '.join(known)}; default: all")
    names = parser.parse_args().names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no comparison is named {unknown[0]}; choose from {', '.join(known)}")

    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs, Python {platform.python_version()}\n")
    print("| Work | Against | pipec | The other | Ratio | Target | Met |\n|---|---|---|---|---|---|---|", flush=True)
    # An installed package has its bytecode, as every peer does; a checkout has it only if it may be written.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("PIPEC_HOME", None)
    all_met = True
    for name in names:
        comparison = importlib.import_module(f"{comparisons.__name__}.{name}")
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for row in comparison.compare(Path(scratch)):
                ratio = row.ours / row.theirs
                met = row.target is None or ratio <= row.target
                verdict = "none |" if row.target is None else f"at most {row.target:g} | {'yes' if met else 'no'}"
                all_met &= met
                figures = " | ".join(_shown(figure, row.unit) for figure in (row.ours, row.theirs))
                print(f"| {row.work} | {row.against} | {figures} | {ratio:.3f} | {verdict} |", flush=True)
    return 0 if all_met else 1


def _shown(figure: float, unit: str) -> str:
    return f"{figure * 1e6:,.0f} µs" if unit == "s" and figure < 0.01 else f"{figure:.3g} {unit}"


if __name__ == "__main__":
    sys.exit(main())

"""Times pipec beside its peers, and prints a Markdown table. Exits with 1 if a target is missed."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
import tempfile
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
    all_met = True
    for name in names:
        comparison = importlib.import_module(f"{comparisons.__name__}.{name}")
        with tempfile.TemporaryDirectory() as scratch:
            for row in comparison.compare(Path(scratch)):
                ratio = row.ours / row.theirs
                met = row.target is None or ratio <= row.target
                verdict = "none |" if row.target is None else f"at most {row.target:g} | {'yes' if met else 'no'}"
                all_met &= met
                print(
                    f"| {row.work} | {row.against} | {row.ours:.3g} s | {row.theirs:.3g} s | {ratio:.3f} | {verdict} |",
                    flush=True,
                )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())

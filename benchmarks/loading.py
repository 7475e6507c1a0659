"""Time the way from a TSV file to a graph that is ready to reason over, beside PyKEEN's loader.

    python benchmarks/loading.py --facts 10000000 --peer-python /path/to/venv-with-pykeen/bin/python

The file is generated, with skewed degrees and ids as long as Wikidata's and Freebase's. Each side runs in a process
of its own. Its clock starts after the imports; its peak memory includes them.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

_MEASURE = """
import json, resource, sys, time
{imports}
start = time.perf_counter()
{load}
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps(dict(seconds=seconds, peak_gb=peak / 1e9, facts=facts)))
"""
_OURS = _MEASURE.format(
    imports="from cogkr.data import read",
    load="graph = read(sys.argv[1]).graph(); graph.edges; facts = len(graph)",
)
_PYKEEN = _MEASURE.format(
    imports="from pykeen.triples import TriplesFactory",
    load="facts = TriplesFactory.from_path(sys.argv[1]).num_triples",
)
_BATCH = 250_000


def generate(path: Path, facts: int, relations: int = 500) -> None:
    """One entity for every ten facts. Written in small batches, because a child inherits its parent's peak memory."""
    import numpy as np

    random = np.random.default_rng(0)
    with path.open("w") as file:
        for start in range(0, facts, _BATCH):
            skewed = random.random((min(_BATCH, facts - start), 3)) ** 2
            rows = (skewed * (facts // 10 + 1, relations, facts // 10 + 1)).astype(int).tolist()
            file.writelines(f"entity/Q{head}\tproperty/P{link}\tentity/Q{tail}\n" for head, link, tail in rows)


def measure(python: str, script: str, path: Path) -> dict[str, float]:
    run = subprocess.run([python, "-c", script, path], stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(run.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--facts", type=int, default=10_000_000)
    parser.add_argument("--peer-python", metavar="PATH", help="a Python that has PyKEEN; without it, only cogkr runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "facts.tsv")
        generate(path, arguments.facts)
        print(f"{arguments.facts:,} lines, {path.stat().st_size / 1e6:,.0f} MB")
        results = {"cogkr": measure(sys.executable, _OURS, path)}
        if arguments.peer_python:
            results["PyKEEN"] = measure(arguments.peer_python, _PYKEEN, path)
    for name, result in results.items():
        print(f"{name:7} {result['seconds']:7.2f} s {result['peak_gb']:6.2f} GB {result['facts']:12,} distinct facts")
    if arguments.peer_python:
        print(f"speed-up {results['PyKEEN']['seconds'] / results['cogkr']['seconds']:.1f}x")


if __name__ == "__main__":
    main()

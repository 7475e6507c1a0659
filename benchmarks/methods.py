"""Train every method under one short budget, and write docs/all-methods.md.

    python -m benchmarks.methods DATA_FOLDER [METHOD ...]

With methods named, the others keep the rows that the page has.
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

import torch

import cogkr
from cogkr.models import METHODS
from cogkr.tasks.results import Record

PAGE = Path(__file__).parents[1] / "docs" / "all-methods.md"
# For each table: its folder, the seconds of training, and its methods.
PLAIN = [name for name in METHODS if name != "dkrl"]
TABLES = {"UMLS": ("umls", 6, PLAIN), "CoDEx-S": ("codex-s", 15, PLAIN), "WN18RR": ("wn18rr", 30, ["transe", "dkrl"])}
INTRODUCTION = """# All methods, side by side

Filtered ranking of the test split, heads and tails, with nothing set but a short `--time`. The budgets are far below
what most methods can use: [Results](results.md) has longer runs, and the hardware. `dkrl` needs descriptions, which of
these only WN18RR has.

Some methods stay below the popularity baseline here, for two reasons:

- `cogkr-oneshot` and `gmatching` are made for new relations. They never read an edge of the relation that is asked
  for, and know it only by a few examples, while the baseline counts all its facts.
- `cogkr` and the walkers on UMLS, whose entities have 77 edges on average, and `divine` on CoDEx-S, get too few steps
  in the time. [With more](results.md#multi-step-methods), they pass the baseline.

This page is written by `python -m benchmarks.methods DATA`, here with {threads} thread(s).
"""
HEADER = "| Method | MRR | Hits@1 | Hits@10 | Queries a second |\n| --- | --- | --- | --- | --- |"


def rows_of(page: str) -> dict[str, dict[str, str]]:
    """The rows that the page has, by table and by method."""
    sections = (section.partition(",") for section in page.split("\n## ")[1:])
    return {title: {m[1]: m[0] for m in re.finditer(r"^\| `(.+?)` .*", rest, re.M)} for title, _, rest in sections}


def line(row: Record) -> str:
    figures = (f"{row[key]:.3f}".lstrip("0") for key in ("mrr", "hits@1", "hits@10"))
    speed = f"{row.queries_per_second:,.0f}" if row.queries_per_second else ""
    return f"| `{row.model}` | {' | '.join(figures)} | {speed} |"


def write(tables: dict[str, dict[str, str]]) -> None:
    parts = [INTRODUCTION.format(threads=torch.get_num_threads())]
    for title, (_, seconds, methods) in TABLES.items():
        rows = [tables[title][name] for name in [*methods, "popularity"] if name in tables[title]]
        parts.append("\n".join([f"## {title}, {seconds} s each\n", HEADER, *rows, ""]))
    PAGE.write_text("\n".join(parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    arguments = parser.parse_args()
    tables = {title: {} for title in TABLES} | (rows_of(PAGE.read_text()) if PAGE.exists() else {})
    small = cogkr.read(arguments.data / "umls", descriptions={"alga": "a plant"})
    for title, (folder, seconds, methods) in TABLES.items():
        data = cogkr.read(arguments.data / folder)
        for name in (name for name in methods if name in arguments.methods):
            if title == "UMLS" or name == "dkrl":  # compiling kernels is not part of the budget
                cogkr.train(small, model=name, time=0.1)
            tables[title] |= {row.model: line(row) for row in cogkr.compare(data, name, time=seconds)}
            print(title, tables[title][name], flush=True)
            write(tables)


if __name__ == "__main__":
    main()

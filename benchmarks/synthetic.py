"""Generate a graph with power-law degrees and planted rules, as train, valid and test files.

    python -m benchmarks.synthetic DIR --entities 4800000 --facts 5900000

Most facts are noise: relations follow Zipf's law, and tails a Pareto law that is the same at every size. A fifth of the
facts, less if the entities leave no room, are groundings of three rules: an inverse, and chains of two and three facts.
The valid and test facts are conclusions of those rules, so a model that has learned them ranks their tails first.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import polars as pl

RULES = {"child of": ["parent of"], "citizen of": ["born in", "town in"], "speaks": ["works at", "based in", "uses"]}
"""Each conclusion with the chain that implies it. A chain of one fact implies its inverse."""
_TAIL, _HEAVIEST = 1.2, 3000  # the Pareto law of an entity's pull, which its in-degree follows
_HELD_OUT = 2000


def generate(folder: Path, entities: int, facts: int, relations: int = 822, seed: int = 0) -> Path:
    """About `facts` facts, in which every entity takes part. A folder that is there already is kept."""
    if (folder / "test.tsv").exists():
        return folder
    rng = np.random.default_rng(seed)
    names = [*RULES, *(name for chain in RULES.values() for name in chain)]
    pull = np.minimum(rng.pareto(_TAIL, entities) + 1, _HEAVIEST)

    def drawn(count: int, weights: np.ndarray) -> np.ndarray:
        return rng.permutation(np.repeat(np.arange(len(weights)), rng.multinomial(count, weights / weights.sum())))

    def of(relation: str, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        return np.unique(np.column_stack([heads, np.full(len(heads), names.index(relation)), tails]), axis=0)

    groundings, premises, conclusions = min(facts // 5, facts - entities, 8 * entities) // len(names), [], []
    for conclusion, chain in RULES.items():
        here = start = rng.choice(entities, groundings, replace=False)
        for relation in chain:
            there = drawn(entities, np.sqrt(pull))[here]  # a function of the entity, so that a rule has one answer
            premises.append(of(relation, here, there))
            here = there
        conclusions.append(of(conclusion, *((start, here) if len(chain) > 1 else (here, start))))
    concluded = rng.permutation(np.concatenate(conclusions))
    held = min(_HELD_OUT, len(concluded) // 20)

    count = facts - sum(map(len, premises)) - len(concluded) + 2 * held
    heads = np.concatenate([np.arange(entities), drawn(count - entities, np.sqrt(pull))])
    kinds = len(names) + drawn(count, 1 / np.arange(1, relations - len(names) + 1))
    noise = np.column_stack([heads, kinds, drawn(count, pull)])
    train = np.concatenate([noise[noise[:, 0] != noise[:, 2]], *premises, concluded[2 * held :]])

    folder.mkdir(parents=True, exist_ok=True)
    spelled = pl.Series(names + [f"P{number}" for number in range(len(names), relations)])
    for split, rows in (("train", train), ("valid", concluded[:held]), ("test", concluded[held : 2 * held])):
        frame = pl.LazyFrame(dict(zip("hrt", rows.T, strict=True)))
        columns = (
            pl.format("Q{}", "h"),
            pl.lit(spelled).gather(pl.col("r")).alias("r"),
            pl.format("Q{}", "t").alias("t"),
        )
        frame.select(columns).sink_csv(folder / f"{split}.tsv", separator="\t", include_header=False)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for name, default in (("entities", 48_000), ("facts", 59_000), ("relations", 822), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    generate(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()

"""What the programme adds to its base model: the same trained weights, with and without it.

    python -m benchmarks.ilp DATA_FOLDER [RUN ...] [--split valid] [--ablate] [--set KEY=VALUE ...]

DATA_FOLDER holds a folder for each data set. The bonuses are fitted on validation facts, as `train` does. Prints a row
of JSON for each run: filtered MRR over heads and tails, and the standard error of the gain.
"""

from __future__ import annotations

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import cogkr
from cogkr.core.model import build
from cogkr.core.ranking import rank_triples
from cogkr.core.settings import parse_settings
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import DEFAULT_CAP, Trainer
from cogkr.graph.graph import directed
from cogkr.models.ilp.fitting import Fitting
from cogkr.models.ilp.model import ILP

RUNS = [f"{base}/{data}" for data in ("umls", "codex-s") for base in ("transe", "rescal", "complex")]
KINDS = ("types", "at_most_one", "implications")


def run(name: str, arguments: argparse.Namespace) -> None:
    base, _, folder = name.partition("/")
    data = cogkr.read(arguments.data / folder)
    graph, known = data.graph("train"), data.graph()
    training = TrainingSet(graph, data.valid)
    settings = parse_settings(ILP.Config, dict(pair.split("=", 1) for pair in arguments.set))
    config = ILP.configured(training, DEFAULT_CAP, {"base": base, "base_settings": arguments.base_settings} | settings)
    model = build(ILP, config, graph.num_entities, graph.num_relations).about(data.catalog)
    Trainer(model.base, training, steps=arguments.steps).run()

    facts = np.random.default_rng(0).permutation(getattr(data, arguments.split))[: arguments.facts]
    before = 1 / rank_triples(model.base, graph, directed(facts), known)
    for kinds in [KINDS, *((kind,) for kind in KINDS if arguments.ablate)]:
        model.config = replace(config, **{kind: kind in kinds for kind in KINDS})
        stage = Fitting(model, training)
        for _ in range(stage.max_steps):
            stage.step(np.random.default_rng(0), 0)
        stage.finish()
        started = time.process_time()
        after = 1 / rank_triples(model, graph, directed(facts), known)
        gains = (after - before).reshape(2, -1).mean(0)  # a fact's two queries are not independent
        row = {
            "base": before.mean(),
            "ilp": after.mean(),
            "gain": gains.mean(),
            "error": gains.std() / len(gains) ** 0.5,
        }
        row["queries_per_second"] = len(after) / (time.process_time() - started)
        about = {"run": name, "split": arguments.split, "constraints": kinds, "bonuses": model.bonuses.tolist()}
        print(json.dumps(about | {key: round(value, 4) for key, value in row.items()}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=RUNS, help=f"BASE/DATA. Default: {', '.join(RUNS)}")
    parser.add_argument("--split", default="test", choices=("valid", "test"))
    parser.add_argument("--facts", type=int, help="Rank a random sample of this many.")
    parser.add_argument("--steps", type=int, default=1000, help="Of the base's training.")
    parser.add_argument("--base-settings", default="width=64,negatives=512")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="A setting of ilp.")
    parser.add_argument("--ablate", action="store_true", help="Also try each kind of constraint alone.")
    arguments = parser.parse_args()
    for name in arguments.runs:
        run(name, arguments)


if __name__ == "__main__":
    main()

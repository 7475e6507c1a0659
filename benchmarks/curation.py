"""Accuracy and time of `complete`, `audit` and `query`.

python -m benchmarks.curation complete MODEL DATA
python -m benchmarks.curation query MODEL DATA
python -m benchmarks.curation audit DATA
"""

from __future__ import annotations

import argparse
import json
import time
from dataclasses import replace

import numpy as np

import cogkr
from cogkr.core.calibration import classification
from cogkr.core.features import scored
from cogkr.graph.graph import Graph, directed
from cogkr.tasks.conjunction import match
from cogkr.tasks.names import fact_ids, translated
from cogkr.tasks.pattern import parse


def complete(model_file: str, source: str) -> None:
    model, data = cogkr.load(model_file), cogkr.read(source)
    held_out = {tuple(fact_ids(data.catalog, fact)) for fact in data.graph("valid", "test").facts}
    start = time.perf_counter()
    hits = [tuple(row.fact) in held_out for row in model.complete(1000)]
    print(f"{time.perf_counter() - start:.0f} s; in valid or test: {sum(hits[:100])} of 100, {sum(hits)} of 1,000")


def audit(source: str) -> None:
    """Replace the tails of 2% of the training facts with tails that the relation uses elsewhere, then train."""
    data, rng = cogkr.read(source), np.random.default_rng(0)
    facts, known = data.train.copy(), data.graph()
    changed = rng.choice(len(facts), len(facts) // 50, replace=False)
    for row in changed:
        options = np.tile(facts[row], (64, 1))
        options[:, 2] = rng.choice(np.unique(data.train[data.train[:, 1] == facts[row, 1], 2]), 64)
        facts[row] = options[np.argmin(known.find(options))]  # unchanged in effect if every option is true
    wrong = {tuple(fact_ids(data.catalog, fact)) for fact in facts[known.find(facts) < 0]}
    model = cogkr.train(replace(data, train=facts), time="2m")

    def report(name: str, ranked: list[tuple[str, ...]]) -> None:
        bad, places = np.array([fact in wrong for fact in ranked]), np.arange(len(ranked)) / len(ranked)
        auroc = classification(places[~bad], places[bad])["auroc"]
        print(f"{name}: AUROC {auroc:.3f}, precision in the top 100 {bad[:100].mean():.2f}")

    start = time.perf_counter()
    model.audit(100)
    print(f"{len(wrong)} wrong facts; audit took {time.perf_counter() - start:.0f} s")
    report("audit", [tuple(row.fact) for row in model.audit(len(facts))])
    state = model._state
    stored = state.graph.facts
    asked = np.column_stack([stored[:, :2], np.full(len(stored), -1)])
    contests = scored(state.model.prior, state.graph, state.calibration.habits, asked)
    scores = [contest.scores[tail] for contest, tail in zip(contests, stored[:, 2], strict=True)]
    report("ComplEx score", [tuple(fact_ids(state.catalog, fact)) for fact in stored[np.argsort(scores)]])


def _reached(graph: Graph, anchor: int, relations: list[int]) -> np.ndarray:
    entities = np.array([anchor])
    for relation in relations:
        entities = np.unique(graph.edges.target[graph.answers(entities, np.full(len(entities), relation))[1]])
    return entities


def query(model_file: str, source: str) -> None:
    """Chains through a random test fact. Answers that need a held-out fact are ranked against the false ones."""
    model, rng = cogkr.load(model_file), np.random.default_rng(0)
    state = model._state
    data = translated(cogkr.read(source), state.catalog)
    whole, tests, names = data.graph(), directed(data.test), state.catalog
    for hops in (2, 3):
        seconds, reciprocal = [], []
        while len(seconds) < 100:
            first, relation, last = rng.choice(tests)
            relations = [relation]
            for forwards in rng.integers(2, size=hops - 1):
                edge = rng.integers(*whole.edges.offsets[last if forwards else first :][:2])
                target, step = whole.edges.target[edge], whole.edges.relation[edge]
                first, last = (first, target) if forwards else (target, last)
                relations = [*relations, step] if forwards else [step ^ 1, *relations]
            true = _reached(whole, first, relations)
            hard = np.setdiff1d(true, _reached(state.graph, first, relations))
            if not 0 < len(hard) <= 100 or (np.diff(np.array(relations) >> 1) == 0).any():
                continue
            terms = [json.dumps(names.entities[first], ensure_ascii=False), *(f"?v{hop}" for hop in range(hops))]
            triples = (
                [terms[i], f"<{names.relations[r >> 1]}>", terms[i + 1]][:: -1 if r & 1 else 1]
                for i, r in enumerate(relations)
            )
            pattern = " . ".join(map(" ".join, triples))
            start = time.perf_counter()
            model.query(pattern)
            seconds.append(time.perf_counter() - start)
            belief, _ = match(state, parse(pattern, names))
            rivals = np.delete(belief, true)[None]
            ranks = 1 + (rivals > belief[hard, None]).sum(1) + (rivals == belief[hard, None]).sum(1) / 2
            reciprocal.append(np.mean(1 / ranks))
        print(
            f"{hops} hops: MRR {np.mean(reciprocal):.3f}; median {np.median(seconds):.2f} s, max {max(seconds):.2f} s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    jobs = {job.__name__: job for job in (complete, audit, query)}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", nargs="+")
    arguments = parser.parse_args()
    jobs[arguments.job](*arguments.paths)

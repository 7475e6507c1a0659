"""How faithful an `auto` model's evidence is, and how long one prediction with its explanation takes.

python -m benchmarks.explanations MODEL DATA
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cogkr
from cogkr.core.query import Query
from cogkr.core.ranking import rank_triples
from cogkr.data.dataset import Dataset
from cogkr.graph.graph import Graph, directed
from cogkr.tasks import trained
from cogkr.tasks.names import translated

QUERIES, PIECES, DRAWS = 500, 3, 4


def answered_first(state: trained.Trained, data: Dataset, known: Graph) -> Iterator[np.ndarray]:
    """Test queries, in both directions and in random order, whose answer the model ranks first."""
    triples = np.random.default_rng(0).permutation(directed(data.test))
    for chunk in np.array_split(triples, len(triples) // 256 + 1):
        yield from chunk[rank_triples(state.model, state.graph, chunk, known) == 1]


def faithfulness(state: trained.Trained, data: Dataset) -> None:
    model, graph, known, rng = state.model, state.graph, data.graph(), np.random.default_rng(0)
    drops, alone, without_evidence = [], [], 0
    for triple, _ in zip(answered_first(state, data, known), range(QUERIES), strict=False):
        head, relation, answer = triple.tolist()
        query = Query.of([head], [relation])
        cited = np.unique(
            [fact for piece in model.explain(graph, query, answer).evidence[:PIECES] for fact in piece.facts]
        )
        without_evidence += not len(cited)
        cited, searched = cited.astype(int), model.reasoner.followed(graph, query)
        random = [rng.choice(searched, min(len(cited), len(searched)), replace=False) for _ in range(DRAWS)]
        sets = [cited[:0], cited, *random]
        hidden = np.repeat(np.arange(len(sets)), [len(facts) for facts in sets]), np.concatenate(sets)
        scores = model.reasoner.score(graph, Query.of([head] * len(sets), [relation] * len(sets), hidden)).dense()
        drops.append(scores[0, answer] - scores[1:, answer])
        only = Graph(graph.facts[cited], graph.num_entities, graph.num_relations)
        alone.append(rank_triples(model.reasoner, only, triple[None], known)[0] == 1)
    evidence, chance = np.mean(drops, 0)[0], np.mean(drops, 0)[1:].mean()
    print(f"{len(drops)} queries, {without_evidence} of them with no evidence")
    print(f"fall in the reasoner's log-probability: evidence {evidence:.3f}, random facts {chance:.4f}")
    print(f"ratio {evidence / chance:.0f}; the evidence alone keeps the answer first in {np.mean(alone):.1%}")


def latency(path: Path, data: Dataset) -> None:
    model, names, seconds = cogkr.load(path), data.catalog, []
    for head, relation, _ in np.random.default_rng(0).permutation(data.test)[:210]:
        start = time.perf_counter()
        model.predict(names.entities[head], names.relations[relation], k=1, explain=True)
        seconds.append(time.perf_counter() - start)
    median, slow = 1000 * np.quantile(seconds[10:], [0.5, 0.95])
    print(f"a prediction with its explanation: median {median:.1f} ms, 95th percentile {slow:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data")
    arguments = parser.parse_args()
    state, _ = trained.load(arguments.model)
    data = translated(cogkr.read(arguments.data), state.catalog)
    latency(arguments.model, data)
    faithfulness(state, data)


if __name__ == "__main__":
    main()

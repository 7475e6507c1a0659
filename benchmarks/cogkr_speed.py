"""Training and evaluation speed of `cogkr` beside the padded baseline, with the same weights, in one run.

python -m benchmarks.cogkr_speed DATA
"""

from __future__ import annotations

import argparse
import resource
import time
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.padded import Padded
from cogkr.core.query import Query
from cogkr.core.ranking import rank_answers, rank_triples
from cogkr.core.scores import DenseScores
from cogkr.core.stage import TrainingSet
from cogkr.data import read
from cogkr.graph.graph import directed
from cogkr.models.cognitive.cogkr import CogKR, CogKRConfig

PADDED_BATCH = 16


def rate(work: Callable[[], int], seconds: float) -> float:
    """Queries a second, after one call to warm up."""
    work()
    start, queries = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        queries += work()
    return queries / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seconds", type=float, default=8, help="for each of the four timings")
    arguments = parser.parse_args()
    dataset = read(arguments.data)
    data, rng = TrainingSet(dataset.graph("train"), dataset.valid), np.random.default_rng(0)
    graph, triples = data.graph, directed(dataset.valid, "tail")
    torch.manual_seed(0)
    model = CogKR(CogKRConfig(**CogKR.defaults(data, 0)), graph.num_entities, graph.num_relations)
    [stage] = model.stages(data)
    for _ in range(200):  # a trained search goes to other nodes than a random one
        stage.step(rng, 0)

    def evaluate_fast() -> int:
        # Distinct queries only, as the evaluator would answer a repeated one just once.
        sample = rng.permutation(triples[np.unique(triples[:, :2], axis=0, return_index=True)[1]])[:2048]
        return len(rank_triples(model, graph, sample, data.known))

    fast = rate(lambda: stage.step(rng, 0)[1], arguments.seconds), rate(evaluate_fast, arguments.seconds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    padded = Padded(model, graph, spare=16)
    model.entities.weight.requires_grad_()
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)

    def train_padded() -> int:
        batch = data.sample(rng, PADDED_BATCH)
        optimizer.zero_grad()
        (padded.loss(data.query(batch, graph), batch[:, 2]) / PADDED_BATCH).backward()
        optimizer.step()
        return PADDED_BATCH

    @torch.no_grad()
    def evaluate_padded() -> int:
        heads, relations, answers = rng.choice(triples, PADDED_BATCH).T
        query = Query.of(heads, relations)
        scores = DenseScores(padded.attention(query).numpy())
        return len(rank_answers(scores, query, np.arange(PADDED_BATCH), answers, data.known))

    slow = rate(train_padded, arguments.seconds), rate(evaluate_padded, arguments.seconds)
    for job, ours, theirs in zip(("training", "evaluation"), fast, slow, strict=True):
        print(f"{job}: {ours:,.0f} queries/s, padded {theirs:.1f}, ratio {ours / theirs:.0f}")
    print(f"peak memory: {peak:.2f} GB, padded {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
